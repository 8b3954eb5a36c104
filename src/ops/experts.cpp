#include "ops/experts.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/nonzero.h>
#include <c10/core/GradMode.h>

#include "ops/cpu/scatter.h"
#include "ops/dispatch.h"
#include "ops/experts_grouped.h"
#include "ops/gate.h"
#include "ops/kernel_choice.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// For each token, the sum of the `rows` [N, k] of `from`, times `weights` if they are defined.
using Combine = at::Tensor(const at::Tensor& from, const at::Tensor& rows,
                           const at::Tensor& weights);

at::Tensor combine_cpu(const at::Tensor& from, const at::Tensor& rows, const at::Tensor& weights) {
  auto sums = from.new_empty({rows.size(0), from.size(1)});
  cpu::gather_sum({matrix_of(from), rows.const_data_ptr<int64_t>(), floats_of(weights),
                   rows.size(1), matrix_of(sums)});
  return sums;
}

at::Tensor combine_portable(const at::Tensor& from, const at::Tensor& rows,
                            const at::Tensor& weights) {
  const auto terms = from.index_select(0, rows.flatten()).unflatten(0, rows.sizes());
  return (weights.defined() ? terms * weights.unsqueeze(2) : terms).sum(1).to(from.scalar_type());
}

void require_fit(const at::Tensor& x, const at::Tensor& choices, const at::Tensor& weights,
                 const std::vector<Expert>& experts) {
  TORCH_CHECK(
      !experts.empty() && choices.sizes() == weights.sizes() && choices.size(0) == x.size(0),
      "experts: choices ", choices.sizes(), " and weights ", weights.sizes(), " do not fit tokens ",
      x.sizes(), " and ", experts.size(), " experts");
}

at::Tensor experts_with(const at::Tensor& x, const at::Tensor& choices, const at::Tensor& weights,
                        const std::vector<Expert>& experts, const MlpOptions& options, Gate gating,
                        Combine* combine) {
  const auto input = raw(x);
  const auto shares = raw(weights);
  const Dispatch dispatch(choices, std::ssize(experts));
  const bool keeps = options.keep == Keep::kProjections && c10::GradMode::is_enabled();
  const auto kept =
      keeps ? dispatch.room(input, experts[0].widen.weight.value.size(0)) : at::Tensor();

  const auto outputs = dispatch.room(input, input.size(1));
  dispatch.for_each_block([&](const Dispatch::Block& block) {
    const auto& [widen, down] = experts[block.expert];
    const auto projected = widen.apply(input.index_select(0, block.of(dispatch.tokens())),
                                       keeps ? block.of(kept) : at::Tensor());
    const auto [gate, up] = halves_of(projected, options.gated);
    down.apply(gating.forward(gate, up, options.activation), block.of(outputs));
  });

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto out_grad = raw(grads[0]);
    const auto row_shares = dispatch.by_row(shares);
    const auto share_grads = dispatch.room(shares, 1).flatten();
    const auto input_grads = dispatch.room(input, input.size(1));
    dispatch.for_each_block([&](const Dispatch::Block& block) {
      const auto& [widen, down] = experts[block.expert];
      const auto tokens = block.of(dispatch.tokens());
      const auto own = input.index_select(0, tokens);
      const auto projected = keeps ? block.of(kept) : widen.apply(own);
      const auto grad = out_grad.index_select(0, tokens);
      const auto [gate, up] = halves_of(projected, options.gated);
      down.add_gradients(gating.backward(gate, up, options.activation, down.input_grad(grad),
                                         {block.of(row_shares), block.of(share_grads)}),
                         grad);
      widen.add_gradients(own, projected);
      widen.input_grad(projected, block.of(input_grads));
    });
    return {combine(input_grads, dispatch.rows(), {}), share_grads.take(dispatch.rows())};
  };
  return differentiable({x, weights}, {combine(outputs, dispatch.rows(), shares)}, backward)[0];
}

}  // namespace

at::Tensor experts(const at::Tensor& x, const at::Tensor& choices, const at::Tensor& weights,
                   const std::vector<Expert>& experts, const MlpOptions& options) {
  require_fit(x, choices, weights, experts);
  if (takes_gpu_kernels(x)) return experts_grouped(x, choices, weights, experts, options);
  return experts_with(x, choices, weights, experts, options, kFusedGate, combine_cpu);
}

at::Tensor experts_portable(const at::Tensor& x, const at::Tensor& choices,
                            const at::Tensor& weights, const std::vector<Expert>& experts,
                            const MlpOptions& options) {
  require_fit(x, choices, weights, experts);
  return experts_with(x, choices, weights, experts, options, kPortableGate, combine_portable);
}

at::Tensor experts_reference(const at::Tensor& x, const at::Tensor& choices,
                             const at::Tensor& weights, const std::vector<Expert>& experts,
                             const MlpOptions& options) {
  // Sums of nothing join it to both inputs.
  auto sums =
      x.new_zeros(x.sizes(), sum_type(x)) + x.narrow(0, 0, 0).sum() + weights.narrow(0, 0, 0).sum();
  for (int64_t index = 0; index < std::ssize(experts); ++index) {
    const auto chosen = choices == index;
    const auto tokens = at::nonzero(chosen).select(1, 0);
    if (tokens.numel() == 0) continue;
    const auto& [widen, down] = experts[index];
    const auto y = mlp_reference(x.index_select(0, tokens), widen, down, options);
    sums = sums.index_add(0, tokens, y * weights.masked_select(chosen).unsqueeze(1));
  }
  return sums.to(x.scalar_type());
}

}  // namespace ingot::ops
