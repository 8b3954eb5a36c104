#include "ops/head_loss.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <bit>

#include "ops/cpu/cross_entropy.h"
#include "ops/gemm.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

HeadLoss totals(const at::Tensor& losses, const at::Tensor& log_sums, const LossOptions& options) {
  const auto sums =
      at::stack({losses.sum(at::kDouble), log_sums.square().sum(at::kDouble) * options.z_loss});
  return {.objective = sums.sum() * options.scale, .sums = sums.detach()};
}

}  // namespace

HeadLoss head_loss(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                   const LossOptions& options) {
  const auto input = raw(x);
  const auto ids = raw(targets);
  const int64_t tokens = input.size(0);
  const int64_t vocab = head.value.size(0);
  TORCH_CHECK(ids.numel() == tokens && options.chunk > 0, "head_loss: ", ids.numel(),
              " targets for ", tokens, " tokens, in chunks of ", options.chunk);
  TORCH_CHECK((ids >= 0).logical_and(ids < vocab).all().item<bool>(),
              "head_loss: a target is outside the vocabulary of ", vocab);

  const bool trains = c10::GradMode::is_enabled();
  const auto losses = input.new_empty({tokens}, at::kFloat);
  const auto log_sums = input.new_empty({tokens}, at::kFloat);
  const auto logits_room = input.new_empty({std::min(options.chunk, tokens), vocab}, at::kFloat);
  const bool rounds = trains && input.scalar_type() != at::kFloat;
  const auto grad_room = rounds ? input.new_empty(logits_room.sizes()) : logits_room;
  const auto input_grad = trains ? input.new_empty(input.sizes()) : at::Tensor();
  for (int64_t first = 0; first < tokens; first += options.chunk) {
    const int64_t count = std::min(options.chunk, tokens - first);
    const auto rows = input.narrow(0, first, count);
    const auto logits = logits_room.narrow(0, 0, count);
    const auto logits_grad = trains ? grad_room.narrow(0, 0, count) : at::Tensor();
    gemm_into(logits, rows, head.value.t());
    cpu::cross_entropy({
        .logits = matrix_of(logits),
        .targets = ids.const_data_ptr<int64_t>() + first,
        .losses = losses.mutable_data_ptr<float>() + first,
        .log_sums = log_sums.mutable_data_ptr<float>() + first,
        .logits_grad = matrix_of(logits_grad),
        .scale = static_cast<float>(options.scale),
        .z_loss = static_cast<float>(options.z_loss),
    });
    if (!trains) continue;
    gemm_into(input_grad.narrow(0, first, count), logits_grad, head.value);
    if (head.grad.defined()) gemm_add(head.grad, logits_grad.t(), rows);
  }

  HeadLoss loss = totals(losses, log_sums, options);
  loss.objective = differentiable({x}, {loss.objective},
                                  [input_grad](const Tensors&) { return Tensors{input_grad}; })[0];
  return loss;
}

HeadLoss head_loss_reference(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                             const LossOptions& options) {
  const auto logits = x.to(sum_type(x)).mm(tracked(head).to(sum_type(x)).t());
  const auto log_sums = logits.logsumexp(1);
  return totals(log_sums - logits.gather(1, targets.unsqueeze(1)).squeeze(1), log_sums, options);
}

int64_t default_loss_chunk(int64_t vocab_size) {
  constexpr uint64_t kLogits = uint64_t{1} << 25;
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(kLogits / vocab_size)), 256, 1024);
}

}  // namespace ingot::ops
