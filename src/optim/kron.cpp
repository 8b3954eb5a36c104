// PSGD Kron (Xi-Lin Li), as psgd_jax computes it.
#include "optim/kron.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/stack.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "config/changes.h"
#include "ops/structured.h"

namespace ingot::optim {
namespace {

constexpr double kSmallestFloat = 0x1p-126;
constexpr double kLargestRms = 1.1;
constexpr int64_t kFitsPerBalance = 100;
/// The updates since the last fit, and the fits since the last balance.
constexpr const char* kCounters = "counters";

std::string factor_name(size_t axis) { return "q" + std::to_string(axis); }

bool is_diagonal(const Dims& shape, size_t axis, const KronKeys& keys) {
  const bool longest =
      std::ranges::max_element(shape) == shape.begin() + static_cast<int64_t>(axis);
  return shape[axis] == 1 || shape[axis] > keys.max_triangular ||
         std::ssize(shape) < keys.min_ndim || keys.memory_save == "all_diag" ||
         (keys.memory_save == "one_diag" && longest);
}

/// As a matrix whose rows are `axis`. Of a matrix, this is a view.
at::Tensor unfolded(const at::Tensor& x, int64_t axis) {
  return x.movedim(axis, 0).reshape({x.size(axis), -1});
}

/// Applies `triangular(Q, unfolded)` or `diagonal(q as a column, unfolded)` along each axis.
template <class Triangular, class Diagonal>
at::Tensor along_axes(const ops::Tensors& factors, at::Tensor x, const Triangular& triangular,
                      const Diagonal& diagonal) {
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    const at::Tensor& q = factors[axis];
    const auto rows = unfolded(x, axis);
    const at::Tensor result = q.dim() == 2 ? triangular(q, rows) : diagonal(q.unsqueeze(1), rows);
    x = result.reshape(x.movedim(axis, 0).sizes()).movedim(0, axis);
  }
  return x;
}

/// A lower bound, for a matrix that is positive semi-definite. May overwrite it.
at::Tensor spectral_bound(const at::Tensor& matrix) {
  const auto largest = matrix.diagonal().max();
  matrix.div_(largest.clamp_min(kSmallestFloat));
  const auto row = matrix.index_select(0, matrix.norm(2, 1).argmax().view(1)).view(-1);
  const auto x = matrix.mv(row);
  return largest * matrix.mv(x / x.norm().clamp_min(kSmallestFloat)).norm();
}

/// Counts this update, and says whether it fits the factors.
bool is_fit_due(float& since_fit, const Update& update) {
  const KronKeys& keys = update.hyper.kron;
  const auto late = static_cast<double>(update.count - keys.flat_steps.steps(update.steps));
  const double share = std::min(1.0, std::max(keys.min_prob, std::exp(-keys.prob_decay * late)));
  if (++since_fit < 1 / share) return false;
  since_fit = 0;
  return true;
}

at::Tensor kron_direction(const at::Tensor& grad, const State& state, const Update& update) {
  const KronKeys& keys = update.hyper.kron;
  ops::Tensors factors;
  for (int64_t axis = 0; axis < grad.dim(); ++axis) {
    const at::Tensor& q = factors.emplace_back(state.at(factor_name(axis)));
    if (update.count > 1) continue;
    (q.dim() == 2 ? q.diagonal() : q)
        .fill_(std::pow(keys.init_scale, 1.0 / static_cast<double>(grad.dim())));
  }
  const double beta = update.hyper.betas[0];
  const auto momentum =
      beta == 0 ? grad
                : state.at(kMomentum).lerp_(grad, 1 - beta) / bias_correction(beta, update.count);

  auto* counters = state.at(kCounters).mutable_data_ptr<float>();
  if (is_fit_due(counters[0], update)) {
    if (++counters[1] == kFitsPerBalance) {
      counters[1] = 0;
      balance_factors(factors);
    }
    const auto probe = grad.new_empty(grad.sizes());
    update.ops.fill_normal(probe.view(-1), update.random.fork("probe").bits(0));
    fit_factors(factors, keys.fit_momentum ? momentum : grad, probe, keys.lr);
  }
  return precondition(factors, momentum, update.ops);
}

std::vector<StateSpec> kron_state(const Dims& shape, const Hyper& hyper) {
  auto state = momentum_state(shape, hyper, hyper.betas[0]);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    state.push_back({factor_name(axis),
                     Dims(is_diagonal(shape, axis, hyper.kron) ? 1 : 2, shape[axis]),
                     hyper.kron.dtype});
  }
  state.push_back({kCounters, {2}, StateType::kFp32, /*on_host=*/true});
  return state;
}

double kron_cost(const Dims& shape, const Hyper& hyper) {
  const auto size = static_cast<double>(c10::multiply_integers(shape));
  double cost = 400 * size;  // for the passes over memory
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto length = static_cast<double>(shape[axis]);
    if (!is_diagonal(shape, axis, hyper.kron)) cost += length * (7 * size + length * length);
  }
  return cost;
}

void check_kron(const Hyper& hyper, const std::string& prefix) {
  const KronKeys& keys = hyper.kron;
  config::ChangedKeys changed{config::changed_keys(keys), prefix + "kron."};
  changed.warn_if(keys.memory_save == "all_diag", {"max_triangular", "min_ndim"},
                  "memory_save is all_diag");
  changed.warn_if(keys.min_prob == 1, {"flat_steps", "prob_decay"}, "min_prob is 1");
  changed.warn_if(keys.prob_decay == 0, {"flat_steps", "min_prob"}, "prob_decay is 0");
  if (!hyper.nesterov.value()) return;
  throw InputError(
      {.key = prefix + "nesterov", .cause = "Kron has no Nesterov form", .fix = "leave it out"});
}

}  // namespace

void balance_factors(const ops::Tensors& factors) {
  if (factors.size() < 2) return;
  ops::Tensors largest;
  for (const auto& q : factors) largest.push_back(q.abs().max());
  const auto mean = at::stack(largest).log().mean().exp();
  for (size_t axis = 0; axis < factors.size(); ++axis) factors[axis].mul_(mean / largest[axis]);
}

void fit_factors(const ops::Tensors& factors, const at::Tensor& target, const at::Tensor& probe,
                 double lr) {
  const auto damped = target.addcmul(probe, target.abs().mean(), std::pow(2, -11.5));
  const auto a = along_axes(factors, damped, ops::upper_times, std::multiplies());
  const auto b = along_axes(
      factors, probe,
      [](const at::Tensor& q, const at::Tensor& x) {
        return at::linalg_solve_triangular(q.t(), x, /*upper=*/false);
      },
      [](const at::Tensor& q, const at::Tensor& x) { return x / q; });
  for (int64_t axis = 0; axis < target.dim(); ++axis) {
    const at::Tensor& q = factors[axis];
    const auto gram = [&](const at::Tensor& x) {
      return q.dim() == 2 ? ops::gram(unfolded(x, axis)) : unfolded(x, axis).square().sum(1);
    };
    const auto of_b = gram(b);
    const auto difference = gram(a).sub_(of_b);
    const auto sum = difference.add(of_b, 2);
    const auto change =
        q.dim() == 2 ? ops::upper_times_upper(difference.triu_(), q) : difference * q;
    q.addcdiv_(change, (q.dim() == 2 ? spectral_bound(sum) : sum.max()) + kSmallestFloat, -lr);
  }
}

at::Tensor precondition(const ops::Tensors& factors, const at::Tensor& x, const ops::OpSet& ops) {
  const auto result =
      along_axes(
          factors, x,
          [](const at::Tensor& q, const at::Tensor& rows) {
            return ops::upper_transposed_times(q, ops::upper_times(q, rows));
          },
          [](const at::Tensor& q, const at::Tensor& rows) { return (rows * q).mul_(q); })
          .contiguous();
  const auto rms = (ops.sum_squares(result) / result.numel()).sqrt();
  return result.div_((rms / kLargestRms).clamp_min(1));
}

void KronKeys::describe(config::Keys& key) {
  key("lr", lr, "The step size of the factors.").at_least(0).below(1);
  key("init_scale", init_scale, "What the factors of a tensor start by multiplying it by.")
      .above(0);
  key("max_triangular", max_triangular, "A longer axis gets a diagonal factor.").at_least(0);
  key("min_ndim", min_ndim, "So do all axes of a tensor with fewer than this.").at_least(0);
  key("memory_save", memory_save, "Also make the longest axis diagonal, or all of them.")
      .one_of({"none", "one_diag", "all_diag"});
  key("min_prob", min_prob, "The least share of the steps that fit the factors.")
      .above(0)
      .at_most(1);
  key("flat_steps", flat_steps, "Every step fits them for this long.");
  key("prob_decay", prob_decay, "Then the share falls by this much of itself in a step.")
      .at_least(0);
  key("fit_momentum", fit_momentum, "Fit them to the momentum; false is to the gradient.");
  key("dtype", dtype, "How the factors are stored.");
}

Algorithm kron() {
  return {.name = "kron",
          .keys = keys_of<KronKeys>({"betas", "nesterov"}, "kron."),
          .default_rate = [](double rate) { return rate; },
          .check = check_kron,
          .state = kron_state,
          .direction = kron_direction,
          .cost = kron_cost};
}

}  // namespace ingot::optim
