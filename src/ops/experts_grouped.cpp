#include "ops/experts_grouped.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_grouped_mm.h>
#include <ATen/ops/searchsorted.h>

#include "base/gpus.h"
#include "ops/gate.h"
#include "ops/kernel_choice.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

/// Gives each slot in use one of R rows, by expert and then by token.
struct SortedSlots {
  SortedSlots(const at::Tensor& choices, int64_t experts) {
    const auto keys = choices.masked_fill(choices < 0, experts).flatten();
    const auto [sorted, order] = keys.sort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
    ends = at::searchsorted(sorted, tensors::indices(experts, keys.device()), /*out_int32=*/true,
                            /*right=*/true);
    rows = order.argsort().view(choices.sizes());
    const auto on_host = ends.cpu();
    cuts.insert(cuts.end(), on_host.const_data_ptr<int32_t>(),
                on_host.const_data_ptr<int32_t>() + experts);
    slots = order.narrow(0, 0, cuts.back());
    tokens = slots.floor_divide(choices.size(1)).unsqueeze(1);
  }

  at::Tensor ends;               // [E]  int32: of each expert's rows
  std::vector<int64_t> cuts{0};  // the same on the host, after a 0
  at::Tensor rows;               // [N, k]  of each slot; R or more if it has none
  at::Tensor slots;              // [R]
  at::Tensor tokens;             // [R, 1]
};

/// For each row of `ids`, the sum of those rows of `from`, times `weights` if they are defined.
at::Tensor gathered_sums(const at::Tensor& from, const at::Tensor& ids,
                         const at::Tensor& weights = {}) {
  auto sums = from.new_empty({ids.size(0), from.size(1)});
  kernels_for(from).gather_sum({matrix_of(from), ids.const_data_ptr<int64_t>(), floats_of(weights),
                                ids.size(1), matrix_of(sums)});
  return sums;
}

/// On any other GPU LibTorch would itself loop over the groups, after one more wait.
bool has_grouped_products(at::Device device) {
  if (device.is_cpu()) return true;
  const int generation = gpu_driver().gpus.at(device.index()).capability / 10;
  return generation == 9 || generation == 10;
}

/// One of the two projections, of all experts, on their rows.
class GroupedProjection {
 public:
  GroupedProjection(const std::vector<Expert>& experts, Projection Expert::* which,
                    const SortedSlots& sorted)
      : experts_(&experts), which_(which), sorted_(&sorted), stack_(stacked()) {}

  at::Tensor apply(const at::Tensor& x) const {
    if (stack_.defined()) return at::_grouped_mm(x, stack_.transpose(1, 2), sorted_->ends);
    auto y = x.new_empty({x.size(0), weight_of(0).size(0)});
    for_each_expert(x, y, [](const Projection& own, const at::Tensor& in, const at::Tensor& out) {
      own.apply(in, out);
    });
    return y;
  }

  at::Tensor input_grad(const at::Tensor& y_grad) const {
    if (stack_.defined()) return at::_grouped_mm(y_grad, stack_, sorted_->ends);
    auto grad = y_grad.new_empty({y_grad.size(0), weight_of(0).size(1)});
    for_each_expert(y_grad, grad,
                    [](const Projection& own, const at::Tensor& in, const at::Tensor& out) {
                      own.input_grad(in, out);
                    });
    return grad;
  }

  /// Never grouped: such a product can neither add nor give fp32.
  void add_gradients(const at::Tensor& x, const at::Tensor& y_grad) const {
    for_each_expert(x, y_grad, std::mem_fn(&Projection::add_gradients));
  }

 private:
  const at::Tensor& weight_of(int64_t expert) const {
    return ((*experts_)[expert].*which_).weight.value;
  }

  /// Calls `run(projection, its rows of a, its rows of b)` for those that have rows.
  template <class Run>
  void for_each_expert(const at::Tensor& a, const at::Tensor& b, const Run& run) const {
    for (size_t expert = 0; expert < experts_->size(); ++expert) {
      const int64_t first = sorted_->cuts[expert];
      const int64_t end = sorted_->cuts[expert + 1];
      if (end > first)
        run((*experts_)[expert].*which_, a.slice(0, first, end), b.slice(0, first, end));
    }
  }

  /// The weights as one view [E, out, in], if LibTorch's grouped product can take them.
  at::Tensor stacked() const {
    constexpr int64_t kAlignment = 8;  // 16 bytes
    constexpr int64_t kMostGroups = 1023;
    const int64_t count = std::ssize(*experts_);
    const at::Tensor& first = weight_of(0);
    if (first.scalar_type() != at::kBFloat16 || !has_grouped_products(first.device()) ||
        count < 2 || count > kMostGroups || sorted_->cuts.back() == 0) {
      return {};
    }
    const int64_t spacing = weight_of(1).storage_offset() - first.storage_offset();
    for (const int64_t length : {spacing, first.storage_offset(), first.size(0), first.size(1)}) {
      if (length < 0 || length % kAlignment != 0) return {};
    }
    for (int64_t expert = 0; expert < count; ++expert) {
      const at::Tensor& weight = weight_of(expert);
      if (!((*experts_)[expert].*which_).adapters.empty() || !weight.is_alias_of(first) ||
          !weight.is_contiguous() ||
          weight.storage_offset() != first.storage_offset() + expert * spacing) {
        return {};
      }
    }
    return first.as_strided({count, first.size(0), first.size(1)}, {spacing, first.size(1), 1});
  }

  const std::vector<Expert>* experts_;
  Projection Expert::* which_;
  const SortedSlots* sorted_;
  at::Tensor stack_;
};

}  // namespace

at::Tensor experts_grouped(const at::Tensor& x, const at::Tensor& choices,
                           const at::Tensor& weights, const std::vector<Expert>& experts,
                           const MlpOptions& options) {
  const auto input = raw(x);
  const auto shares = raw(weights);
  const SortedSlots sorted(choices, std::ssize(experts));
  const auto first =
      GroupedProjection(experts, &Expert::widen, sorted).apply(gathered_sums(input, sorted.tokens));
  const auto kept = options.keep == Keep::kProjections ? first : at::Tensor();

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const GroupedProjection widen(experts, &Expert::widen, sorted);
    const GroupedProjection down(experts, &Expert::down, sorted);
    const auto projected = kept.defined() ? kept : widen.apply(gathered_sums(input, sorted.tokens));
    const auto [gate, up] = halves_of(projected, options.gated);
    const auto share_grads = shares.new_zeros({shares.numel()});
    // One tensor of [R, D] lives at a time.
    {
      const auto grad = gathered_sums(raw(grads[0]), sorted.tokens);
      down.add_gradients(kFusedGate.backward(gate, up, options.activation, down.input_grad(grad),
                                             {shares.take(sorted.slots), share_grads}),
                         grad);
    }
    widen.add_gradients(gathered_sums(input, sorted.tokens), projected);
    return {gathered_sums(widen.input_grad(projected), sorted.rows), share_grads.take(sorted.rows)};
  };
  const auto [gate, up] = halves_of(first, options.gated);
  const auto outputs = GroupedProjection(experts, &Expert::down, sorted)
                           .apply(kFusedGate.forward(gate, up, options.activation));
  return differentiable({x, weights}, {gathered_sums(outputs, sorted.rows, shares)}, backward)[0];
}

}  // namespace ingot::ops
