#include "ops/router.h"

#include <ATen/TensorOperators.h>

#include <algorithm>
#include <limits>

#include "ops/cpu/router.h"
#include "ops/gemm.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// The places of the `count` largest along the last dimension; of equals, the first.
at::Tensor places_of_best(const at::Tensor& values, int64_t count) {
  return values.argsort(/*stable=*/true, /*dim=*/-1, /*descending=*/true).narrow(-1, 0, count);
}

at::Tensor within_best_groups(const at::Tensor& keys, const RouterOptions& options) {
  const auto grouped = keys.unflatten(1, {options.groups, -1});
  const auto merits = std::get<0>(grouped.topk(std::min<int64_t>(grouped.size(2), 2))).sum(2);
  const auto barred = merits.new_ones(merits.sizes(), at::kBool)
                          .scatter_(1, places_of_best(merits, options.top_groups), false);
  return grouped.masked_fill(barred.unsqueeze(2), -std::numeric_limits<double>::infinity())
      .flatten(1);
}

}  // namespace

Routes route(const at::Tensor& x, const Weight& gate, const at::Tensor& bias,
             const RouterOptions& options) {
  const int64_t count = gate.value.size(0);
  TORCH_CHECK(
      count % options.groups == 0 &&
          options.active <= count / options.groups * std::min(options.top_groups, options.groups) &&
          (!bias.defined() || bias.numel() == count),
      "route: cannot choose ", options.active, " of ", count, " experts in ", options.top_groups,
      " of ", options.groups, " groups");
  const auto input = raw(x);
  const auto offsets = raw(bias);
  const auto scores = input.new_empty({input.size(0), count}, at::kFloat);
  const auto choices = input.new_empty({input.size(0), options.active}, at::kLong);
  const auto weights = input.new_empty(choices.sizes(), at::kFloat);
  // A product of bf16 values is summed in fp32 as it is.
  const auto type = c10::promoteTypes(input.scalar_type(), gate.value.scalar_type());
  gemm_into(scores, input.to(type), gate.value.to(type).t());
  const auto arguments = [=] {
    return cpu::Routing{options, matrix_of(scores), choices.data_ptr<int64_t>(),
                        floats_of(weights)};
  };
  cpu::route(arguments(), floats_of(offsets));

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto grad = scores.new_zeros(scores.sizes());
    if (grads[0].defined()) grad.copy_(grads[0]);
    cpu::route_backward(arguments(), floats_of(raw(grads[1])), matrix_of(grad));
    // The product is in fp32, and the gradient need not be.
    if (gate.grad.defined()) gate.grad.add_(gemm(grad.t(), widened(input)));
    return {gemm(grad, widened(gate.value)).to(input.scalar_type())};
  };
  const auto outputs = differentiable({x}, {scores, weights}, backward);
  return {outputs[0], choices, outputs[1]};
}

Routes route_reference(const at::Tensor& x, const Weight& gate, const at::Tensor& bias,
                       const RouterOptions& options) {
  const auto logits = x.to(sum_type(x)).mm(tracked(gate).to(sum_type(x)).t());
  const auto scores = options.scoring == Scoring::kSoftmax ? logits.softmax(1) : logits.sigmoid();
  auto keys = bias.defined() ? scores.detach() + bias : scores.detach();
  if (options.top_groups < options.groups) keys = within_best_groups(keys, options);
  const auto choices = places_of_best(keys, options.active).contiguous();
  auto weights = scores.gather(1, choices);
  if (options.normalizes) weights = weights / (weights.sum(1, /*keepdim=*/true) + cpu::kRouterEps);
  return {scores, choices, weights * options.scale};
}

}  // namespace ingot::ops
