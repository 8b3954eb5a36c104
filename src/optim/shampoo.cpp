// Shampoo (Gupta, Koren and Singer) and CASPR (Duvvuri and others), in the form of Google's
// Tearfree.
#include <ATen/TensorOperators.h>
#include <ATen/ops/linalg_eigh.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "config/changes.h"
#include "optim/blocks.h"

namespace ingot::optim {
namespace {

constexpr const char* kGraftMoment = "graft";

/// From a region's blocks and the inverse roots of each axis, to the blocks' directions.
using Combine = at::Tensor(const at::Tensor& batch, const ops::Tensors& roots);

at::Tensor product_of_roots(const at::Tensor& batch, const ops::Tensors& roots) {
  at::Tensor x = batch;
  for (int64_t axis = 0; axis < std::ssize(roots); ++axis) x = apply_along(roots[axis], x, axis);
  return x;
}

at::Tensor sum_of_roots_twice(const at::Tensor& batch, const ops::Tensors& roots) {
  const auto once = [&](const at::Tensor& x) {
    auto sum = apply_along(roots[0], x, 0);
    for (int64_t axis = 1; axis < std::ssize(roots); ++axis)
      sum.add_(apply_along(roots[axis], x, axis));
    return sum;
  };
  return once(once(batch));
}

/// None for a tensor that is not preconditioned.
std::vector<Region> regions_for(const Dims& shape, const ShampooKeys& keys) {
  if (shape.size() < 2 || std::ranges::max(shape) > keys.max_dim) return {};
  return regions_of(merged_shape(shape, keys.merge_dims), keys.block_size);
}

std::string block_state(std::string_view kind, size_t region, size_t axis) {
  return fmt::format("{}.{}.{}", kind, region, axis);
}

/// A decay of 1 makes it a plain sum.
double share_of_news(double decay) { return decay == 1 ? 1 : 1 - decay; }

/// top / bottom, or 0 if that is 0.
at::Tensor safe_ratio(const at::Tensor& top, const at::Tensor& bottom) {
  return (top / bottom).where(bottom > 0, 0);
}

at::Tensor grafted_step(const at::Tensor& grad, const State& state, const Update& update) {
  const ShampooKeys& keys = update.hyper.shampoo;
  if (!state.contains(kGraftMoment)) return grad;
  const auto norm = update.ops.sum_squares(grad).sqrt();
  auto unit = grad * safe_ratio(norm.new_ones({}), norm);
  const at::Tensor& moment = state.at(kGraftMoment);
  moment.mul_(keys.graft_beta).addcmul_(unit, unit, share_of_news(keys.graft_beta));
  return unit.mul_((moment + keys.graft_eps).rsqrt_());
}

/// In fp64, since the smallest eigenvalues that are kept weigh most, and lie near fp32's noise.
void update_roots(const State& state, size_t regions, size_t axis, const ShampooKeys& keys) {
  std::vector<std::tuple<at::Tensor, at::Tensor>> spectra;
  at::Tensor largest;
  for (size_t region = 0; region < regions; ++region) {
    spectra.push_back(
        at::linalg_eigh(state.at(block_state("stats", region, axis)).to(at::kDouble)));
    const auto top = std::get<0>(spectra.back()).max();
    largest = region == 0 ? top : largest.maximum(top);
  }
  for (size_t region = 0; region < regions; ++region) {
    const auto& [values, vectors] = spectra[region];
    const auto powers = values.pow(-1 / keys.root).where(values > largest * keys.cutoff, 0);
    state.at(block_state("roots", region, axis))
        .copy_((vectors * powers.unsqueeze(1)).bmm(vectors.mT()));
  }
}

/// Keeps the statistics and roots up to date. Undefined where the graft is to act alone.
at::Tensor preconditioned(const at::Tensor& grad, const State& state, const Update& update,
                          Combine* combine) {
  const ShampooKeys& keys = update.hyper.shampoo;
  const auto regions = regions_for(grad.sizes().vec(), keys);
  if (regions.empty()) return {};
  const auto merged = grad.view(merged_shape(grad.sizes().vec(), keys.merge_dims));
  const auto is_due = [&](config::Length every) {
    return (update.count - 1) % every.steps(update.steps) == 0;
  };
  ops::Tensors batches;
  for (const Region& region : regions) batches.push_back(region.read(merged));
  for (int64_t axis = 0; axis < merged.dim(); ++axis) {
    for (size_t region = 0; is_due(keys.stats_every) && region < regions.size(); ++region) {
      add_grams(state.at(block_state("stats", region, axis)), keys.beta, share_of_news(keys.beta),
                batches[region], axis);
    }
    if (is_due(keys.roots_every)) update_roots(state, regions.size(), axis, keys);
  }
  if (update.count < keys.start_step.steps(update.steps)) return {};

  const auto direction = merged.new_empty(merged.sizes());
  for (size_t region = 0; region < regions.size(); ++region) {
    ops::Tensors roots;
    for (int64_t axis = 0; axis < merged.dim(); ++axis) {
      roots.push_back(state.at(block_state("roots", region, axis)));
    }
    regions[region].write(combine(batches[region], roots), direction);
  }
  return direction.view(grad.sizes());
}

template <Combine* Form>
at::Tensor shampoo_direction(const at::Tensor& grad, const State& state, const Update& update) {
  at::Tensor step = grafted_step(grad, state, update);
  if (const auto direction = preconditioned(grad, state, update, Form); direction.defined()) {
    // Small gradients make a direction whose squares would overflow fp32.
    const auto norm = direction.to(at::kDouble).norm();
    step = direction.mul_(safe_ratio(update.ops.sum_squares(step).sqrt(), norm));
  }
  if (!state.contains(kMomentum)) return step;
  const double beta = update.hyper.betas[0];
  const at::Tensor& m = state.at(kMomentum).lerp_(step, 1 - beta);
  return update.hyper.nesterov.value() ? step.lerp_(m, beta) : m;
}

std::vector<StateSpec> shampoo_state(const Dims& shape, const Hyper& hyper) {
  auto state = momentum_state(shape, hyper, hyper.betas[0]);
  if (hyper.shampoo.graft == "rmsprop") state.push_back({kGraftMoment, shape, hyper.state_dtype});
  const auto regions = regions_for(shape, hyper.shampoo);
  for (size_t region = 0; region < regions.size(); ++region) {
    for (size_t axis = 0; axis < regions[region].axes.size(); ++axis) {
      const int64_t length = regions[region].axes[axis].length;
      for (const char* kind : {"stats", "roots"}) {
        state.push_back({block_state(kind, region, axis),
                         {regions[region].blocks(), length, length},
                         StateType::kFp32});
      }
    }
  }
  return state;
}

double shampoo_cost(const Dims& shape, const Hyper& hyper) {
  const auto size = static_cast<double>(c10::multiply_integers(shape));
  const auto side =
      static_cast<double>(std::min(hyper.shampoo.block_size, std::ranges::max(shape)));
  return size * (200 + (regions_for(shape, hyper.shampoo).empty() ? 0 : 12 * side));
}

void check_shampoo(const Hyper& hyper, const std::string& prefix) {
  for (const auto& key : config::changed_keys(hyper.shampoo)) {
    if (key.starts_with("graft_") && hyper.shampoo.graft == "sgd")
      config::warn_idle(fmt::format("{}shampoo.{}", prefix, key), "the graft is sgd");
  }
  const bool stats = hyper.shampoo.stats_every.value == 0;
  if (!stats && hyper.shampoo.roots_every.value > 0) return;
  throw InputError({.key = prefix + (stats ? "shampoo.stats_every" : "shampoo.roots_every"),
                    .cause = "an interval cannot be 0",
                    .fix = "use 1 for every step"});
}

}  // namespace

void ShampooKeys::describe(config::Keys& key) {
  key("max_dim", max_dim, "A tensor with a longer axis, or only one, follows the graft alone.")
      .at_least(0);
  key("merge_dims", merge_dims, "Fuse neighbouring axes up to this length; 0 is off.").at_least(0);
  key("block_size", block_size, "Each axis is cut into blocks of this length.").at_least(2);
  key("beta", beta, "Decay of the statistics; 1 sums them.").at_least(0).at_most(1);
  key("stats_every", stats_every, "Interval between their updates.");
  key("roots_every", roots_every, "Interval between their eigendecompositions.");
  key("root", root, "The order of the inverse roots; textbook Shampoo has 4.").above(0);
  key("cutoff", cutoff, "Eigenvalues up to this share of an axis's largest are left out.")
      .at_least(0)
      .below(1);
  key("graft", graft, "The rule that gives a step its norm.").one_of({"rmsprop", "sgd"});
  key("graft_beta", graft_beta, "Decay of rmsprop's second moment; 1 sums it.")
      .at_least(0)
      .at_most(1);
  key("graft_eps", graft_eps, "Added to it under the root.").above(0);
  key("start_step", start_step, "Earlier steps follow the graft alone.");
}

Algorithm shampoo() {
  return {.name = "shampoo",
          .keys = keys_of<ShampooKeys>({"betas", "nesterov"}, "shampoo."),
          .default_rate = [](double rate) { return rate * 2 / 3; },
          .check = check_shampoo,
          .state = shampoo_state,
          .direction = shampoo_direction<product_of_roots>,
          .cost = shampoo_cost};
}

Algorithm caspr() {
  Algorithm algorithm = shampoo();
  algorithm.name = "caspr";
  algorithm.direction = shampoo_direction<sum_of_roots_twice>;
  return algorithm;
}

}  // namespace ingot::optim
