#include "ops/head_loss.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <bit>

#include "ops/cpu/cross_entropy.h"
#include "ops/gemm.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// The softmax of n tokens: two inputs, then the outputs.
struct Chunk {
  at::Tensor logits;       // [n, V]  fp32
  at::Tensor targets;      // [n]
  at::Tensor losses;       // [n]
  at::Tensor log_sums;     // [n]
  at::Tensor logits_grad;  // [n, V]; may be `logits`, and is undefined when not training
};

void cross_entropy_cpu(const Chunk& chunk, const LossOptions& options) {
  const int64_t vocab = chunk.logits.size(1);
  TORCH_CHECK((chunk.targets >= 0).logical_and(chunk.targets < vocab).all().item<bool>(),
              "head_loss: a target is outside the vocabulary of ", vocab);
  cpu::cross_entropy({
      .logits = matrix_of(chunk.logits),
      .targets = chunk.targets.const_data_ptr<int64_t>(),
      .losses = chunk.losses.mutable_data_ptr<float>(),
      .log_sums = chunk.log_sums.mutable_data_ptr<float>(),
      .logits_grad = matrix_of(chunk.logits_grad),
      .scale = static_cast<float>(options.scale),
      .z_loss = static_cast<float>(options.z_loss),
      .soft_cap = static_cast<float>(options.soft_cap),
  });
}

void cross_entropy_portable(const Chunk& chunk, const LossOptions& options) {
  const auto targets = chunk.targets.unsqueeze(1);
  const auto logits = soft_capped(chunk.logits, options.soft_cap);
  const auto log_probabilities = logits.log_softmax(1);
  const auto picked = log_probabilities.gather(1, targets);
  const auto log_sums = logits.gather(1, targets) - picked;
  chunk.losses.copy_(-picked.squeeze(1));
  chunk.log_sums.copy_(log_sums.squeeze(1));
  if (!chunk.logits_grad.defined()) return;
  const auto factor = (1 + 2 * options.z_loss * log_sums) * options.scale;
  at::Tensor grad = chunk.logits_grad;
  at::mul_out(grad, log_probabilities.exp_(), factor);
  // The target's entry is a difference, so it is formed in fp32 and rounded once.
  grad.scatter_(1, targets, (picked.exp() * factor - options.scale).to(grad.scalar_type()));
  if (options.soft_cap > 0) grad.mul_(1 - logits.div_(options.soft_cap).square_());
}

HeadLoss totals(const at::Tensor& losses, const at::Tensor& log_sums, const LossOptions& options) {
  const auto sums =
      at::stack({losses.sum(at::kDouble), log_sums.square().sum(at::kDouble) * options.z_loss});
  return {
      .objective = sums.sum() * options.scale, .sums = sums.detach(), .losses = losses.detach()};
}

HeadLoss chunked_loss(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                      const LossOptions& options,
                      void (*cross_entropy)(const Chunk&, const LossOptions&)) {
  const auto input = raw(x);
  const auto ids = raw(targets);
  const int64_t tokens = input.size(0);
  const int64_t vocab = head.value.size(0);
  TORCH_CHECK(ids.numel() == tokens && options.chunk > 0, "head_loss: ", ids.numel(),
              " targets for ", tokens, " tokens, in chunks of ", options.chunk);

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
    const Chunk chunk{
        .logits = logits_room.narrow(0, 0, count),
        .targets = ids.narrow(0, first, count),
        .losses = losses.narrow(0, first, count),
        .log_sums = log_sums.narrow(0, first, count),
        .logits_grad = trains ? grad_room.narrow(0, 0, count) : at::Tensor(),
    };
    gemm_into(chunk.logits, rows, head.value.t());
    cross_entropy(chunk, options);
    if (!trains) continue;
    gemm_into(input_grad.narrow(0, first, count), chunk.logits_grad, head.value);
    if (head.grad.defined()) gemm_add(head.grad, chunk.logits_grad.t(), rows);
  }

  HeadLoss loss = totals(losses, log_sums, options);
  loss.objective = differentiable({x}, {loss.objective},
                                  [input_grad](const Tensors&) { return Tensors{input_grad}; })[0];
  return loss;
}

}  // namespace

HeadLoss head_loss(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                   const LossOptions& options) {
  return chunked_loss(x, head, targets, options, cross_entropy_cpu);
}

HeadLoss head_loss_portable(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                            const LossOptions& options) {
  return chunked_loss(x, head, targets, options, cross_entropy_portable);
}

HeadLoss head_loss_reference(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                             const LossOptions& options) {
  const auto logits =
      soft_capped(x.to(sum_type(x)).mm(tracked(head).to(sum_type(x)).t()), options.soft_cap);
  const auto log_sums = logits.logsumexp(1);
  return totals(log_sums - logits.gather(1, targets.unsqueeze(1)).squeeze(1), log_sums, options);
}

at::Tensor soft_capped(const at::Tensor& x, double cap) {
  return cap > 0 ? (x / cap).tanh() * cap : x;
}

int64_t default_loss_chunk(int64_t vocab_size, at::Device device) {
  constexpr uint64_t kLogits = uint64_t{1} << 25;
  constexpr int64_t kGpuFactor = 8;
  const auto fitting = static_cast<int64_t>(std::bit_floor(kLogits / vocab_size));
  return device.is_cpu() ? std::clamp<int64_t>(fitting, 256, 1024)
                         : kGpuFactor * std::clamp<int64_t>(fitting, 128, 1024);
}

}  // namespace ingot::ops
