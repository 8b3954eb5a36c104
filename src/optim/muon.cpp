// Muon (Jordan and others), with Polar Express (Amsel and others) and NorMuon's normalisation.
#include "optim/muon.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "config/changes.h"
#include "ops/device.h"
#include "ops/gemm.h"
#include "ops/structured.h"

namespace ingot::optim {
namespace {

/// X ← aX + (bA + cA²)X, with A = XXᵀ.
struct Quintic {
  double a;
  double b;
  double c;
};

struct Iteration {
  double norm_margin;
  double norm_eps;
  std::vector<Quintic> steps;  // the last one is repeated

  Quintic at(int64_t step) const { return steps[std::min<size_t>(step, steps.size() - 1)]; }
};

const std::map<std::string, Iteration>& iterations() {
  static const std::map<std::string, Iteration> table{
      {"newton_schulz", {1, 1e-7, {{3.4445, -4.7750, 2.0315}}}},
      {"polar_express",
       {1.02,
        1e-6,
        {{8.156554524902461, -22.48329292557795, 15.878769915207462},
         {4.042929935166739, -2.808917465908714, 0.5000178451051316},
         {3.8916678022926607, -2.772484153217685, 0.5060648178503393},
         {3.285753657755655, -2.3681294933425376, 0.46449024233003106},
         {2.3465413258596377, -1.7097828382687081, 0.42323551169305323},
         {15.0 / 8, -10.0 / 8, 3.0 / 8}}}},
  };
  return table;
}

double momentum_at(const MuonKeys& keys, const Update& update) {
  const auto along = [](int64_t done, int64_t length) {
    return static_cast<double>(done) / static_cast<double>(length);
  };
  const int64_t done = update.step - 1;
  const int64_t rise = keys.momentum_warmup.steps(update.steps);
  const int64_t fall = keys.momentum_cooldown.steps(update.steps);
  if (done < rise) return std::lerp(keys.momentum_min, keys.momentum, along(done, rise));
  if (fall == 0 || done <= update.steps - fall) return keys.momentum;
  return std::lerp(keys.momentum, keys.momentum_min,
                   std::min(along(done - update.steps + fall, fall), 1.0));
}

bool momentum_varies(const MuonKeys& keys) {
  return keys.momentum_warmup.value > 0 || keys.momentum_cooldown.value > 0;
}

void check_muon(const Hyper& hyper, const std::string& prefix) {
  if (!momentum_varies(hyper.muon) && hyper.muon.momentum_min != MuonKeys().momentum_min) {
    config::warn_idle(prefix + "momentum_min", "the momentum has no warm-up and no cool-down");
  }
}

/// The axis along which a neuron's weights lie: the shorter one.
int64_t neuron_axis(at::IntArrayRef shape) { return shape[0] >= shape[1] ? 1 : 0; }

std::vector<StateSpec> muon_state(const Dims& shape, const Hyper& hyper) {
  const MuonKeys& keys = hyper.muon;
  auto state = momentum_state(shape, hyper, momentum_varies(keys) ? 1 : keys.momentum);
  if (keys.normuon_beta)
    state.push_back({"neurons", {shape[1 - neuron_axis(shape)]}, hyper.state_dtype});
  return state;
}

/// Evens out the neurons by their running mean squares, and keeps the matrix's norm.
void normalize_neurons(const at::Tensor& x, const at::Tensor& running, double beta) {
  constexpr double kFloor = 1e-10;
  const int64_t axis = neuron_axis(x.sizes());
  const auto sums = x.square().sum(axis);
  running.lerp_(sums / x.size(axis), 1 - beta);
  const auto scales = running.clamp_min(kFloor).rsqrt();
  const auto new_norm = (sums * scales.square()).sum().sqrt().clamp_min(kFloor);
  x.mul_((scales * (sums.sum().sqrt() / new_norm)).unsqueeze(axis));
}

/// Moves the momentum, and turns the gradient into what is to be made orthogonal.
void add_momentum(const at::Tensor& grad, const State& state, const Update& update) {
  if (!state.contains(kMomentum)) return;
  const double momentum = momentum_at(update.hyper.muon, update);
  const at::Tensor& m = state.at(kMomentum).lerp_(grad, 1 - momentum);
  grad.lerp_(m, update.hyper.nesterov.value() ? momentum : 1);
}

/// From the orthogonal matrix to the direction, in place.
at::Tensor rescaled(at::Tensor x, const State& state, const MuonKeys& keys) {
  if (keys.normuon_beta) normalize_neurons(x, state.at("neurons"), *keys.normuon_beta);
  const double aspect = static_cast<double>(x.size(0)) / static_cast<double>(x.size(1));
  if (keys.update_scale == "aspect" && aspect > 1) x.mul_(std::sqrt(aspect));
  return x;
}

at::Tensor muon_direction(const at::Tensor& grad, const State& state, const Update& update) {
  add_momentum(grad, state, update);
  return rescaled(orthogonalize(grad, update.hyper.muon, update.ops), state, update.hyper.muon);
}

/// `orthogonalize` for [B, rows, columns] with no more rows than columns. It rounds after the same
/// products, though cuBLAS may also round the parts of a batched one.
at::Tensor orthogonalize_batch(at::Tensor x, const MuonKeys& keys) {
  const auto type = keys.orthogonalize_dtype == StateType::kFp32 ? at::kFloat : at::kBFloat16;
  const Iteration& iteration = iterations().at(keys.orthogonalize);
  x = x.to(type);
  // By rows first: one long sum in fp32 would lose digits on a CPU.
  const auto norms = x.norm(2, /*dim=*/2, /*keepdim=*/true, at::kFloat).norm(2, /*dim=*/1, true);
  x.div_(norms * iteration.norm_margin + iteration.norm_eps);
  for (int64_t step = 0; step < keys.orthogonalize_steps; ++step) {
    const auto [a, b, c] = iteration.at(step);
    const auto gram = x.bmm(x.mT());
    x = x.baddbmm(gram.baddbmm(gram, gram, /*beta=*/b, /*alpha=*/c), x, /*beta=*/a);
  }
  return x.to(at::kFloat);
}

ops::Tensors muon_directions(const std::vector<Whole>& tensors) {
  const auto turned_if_tall = [&](const at::Tensor& x, size_t index) {
    return tensors[index].grad.size(0) > tensors[index].grad.size(1) ? x.t() : x;
  };
  std::map<std::tuple<Dims, std::string, int64_t, StateType>, std::vector<size_t>> batches;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const auto& [grad, state, update] = tensors[index];
    add_momentum(grad, state, *update);
    const MuonKeys& keys = update->hyper.muon;
    batches[{turned_if_tall(grad, index).sizes().vec(), keys.orthogonalize,
             keys.orthogonalize_steps, keys.orthogonalize_dtype}]
        .push_back(index);
  }
  ops::Tensors directions(tensors.size());
  for (const auto& [kind, members] : batches) {
    ops::Tensors matrices;
    for (const size_t index : members)
      matrices.push_back(turned_if_tall(tensors[index].grad, index));
    const auto batch =
        orthogonalize_batch(at::stack(matrices), tensors[members[0]].update->hyper.muon);
    for (int64_t place = 0; place < batch.size(0); ++place) {
      const size_t index = members[place];
      const auto& [grad, state, update] = tensors[index];
      directions[index] =
          rescaled(grad.copy_(turned_if_tall(batch[place], index)), state, update->hyper.muon);
    }
  }
  return directions;
}

double muon_cost(const Dims& shape, const Hyper& hyper) {
  const auto [shorter, longer] = std::minmax({shape[0], shape[1]});
  return static_cast<double>(hyper.muon.orthogonalize_steps * (3 * longer + shorter)) *
         std::pow(shorter, 2);
}

}  // namespace

at::Tensor orthogonalize(const at::Tensor& matrix, const MuonKeys& keys, const ops::OpSet& ops) {
  // Without instructions for bf16, its values are multiplied faster as fp32, to the same sums.
  const bool native = ops::has_native_bf16(matrix.device());
  const auto rounded = [&](const at::Tensor& wide) {
    if (keys.orthogonalize_dtype == StateType::kFp32) return wide;
    return native ? wide.to(at::kBFloat16) : ops::round_in_place(wide);
  };
  const Iteration& iteration = iterations().at(keys.orthogonalize);
  const auto cast = rounded(matrix);
  const auto norm = ops.sum_squares(cast).sqrt() * iteration.norm_margin + iteration.norm_eps;
  const bool tall = matrix.size(0) > matrix.size(1);
  auto x = rounded(matrix.copy_(cast).div_(norm));
  if (tall) x = x.t();
  for (int64_t step = 0; step < keys.orthogonalize_steps; ++step) {
    const auto [a, b, c] = iteration.at(step);
    const auto gram = rounded(ops::gram(x));
    const auto factor = rounded(ops::gram(gram).mul_(c).add_(gram, b));
    const auto next = ops::laid_out_like(x);
    if (factor.scalar_type() == at::kFloat) {
      factor.diagonal().add_(a);
      ops::gemm_into(next, factor, x);
    } else {
      ops::gemm_add(next.copy_(x).mul_(a), factor, x);
    }
    x = rounded(next);
  }
  return (tall ? x.t() : x).to(at::kFloat);
}

void MuonKeys::describe(config::Keys& key) {
  key("momentum", momentum, "Muon: the decay of its momentum.").at_least(0).below(1);
  key("momentum_warmup", momentum_warmup, "Muon: length of the momentum's rise from momentum_min.");
  key("momentum_cooldown", momentum_cooldown, "Muon: length of its fall at the end of the run.");
  key("momentum_min", momentum_min, "Muon: the momentum at both ends of those.")
      .at_least(0)
      .below(1);
  std::vector<std::string> names;
  for (const auto& [name, iteration] : iterations()) names.push_back(name);
  key("orthogonalize", orthogonalize, "Muon: the iteration's coefficients.").one_of(names);
  key("orthogonalize_steps", orthogonalize_steps, "Muon: its length.").at_least(1).at_most(1000);
  key("orthogonalize_dtype", orthogonalize_dtype, "Muon: what its matrices are rounded to.");
  key("normuon_beta", normuon_beta,
      "Muon: normalise each neuron by its mean square, averaged with this decay.")
      .at_least(0)
      .below(1);
  key("update_scale", update_scale, "Muon: aspect multiplies by the root of max(1, rows/columns).")
      .one_of({"aspect", "none"});
  key("stack", stack, "Muon: take a block's q, k and v as one matrix, and its gate and up.");
}

Algorithm muon() {
  return {.name = "muon",
          .keys = keys_of<MuonKeys>({"nesterov"}),
          // An orthogonal update shrinks with the width by itself.
          .default_rate = [](double /*rate*/) { return 0.02; },
          .nesterov = true,
          .adam_like = false,
          .takes_all = false,
          .check = check_muon,
          .state = muon_state,
          .direction = muon_direction,
          .directions = muon_directions,
          .cost = muon_cost};
}

}  // namespace ingot::optim
