#include "ops/head_loss.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "ops/gemm.h"
#include "ops/kernel_choice.h"
#include "ops/tally.h"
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

/// From each member's summaries [n, 3] of its logits, as cpu::LogitSummary, to those of all. Every
/// member goes on to the same loss, so the gradient of its own summaries needs no collective.
at::Tensor merge_summaries(const at::Tensor& own, parallel::Group& group) {
  parallel::Cuts cuts;
  for (int64_t member = 0; member <= group.size(); ++member) cuts.push_back(member * own.numel());
  const auto all = own.detach().repeat({group.size(), 1, 1});
  group.all_gather(all.view(-1), cuts).wait();
  const auto columns = all.select_scatter(own, 0, group.rank()).unbind(2);
  const auto top = columns[0].detach().amax(0);
  return at::stack({top, (columns[1] * (columns[0] - top).exp()).sum(0), columns[2].sum(0)}, 1);
}

/// Where the targets [n] lie among a member's logits. Both are [n, 1].
struct TargetColumns {
  TargetColumns(const at::Tensor& targets, const at::Tensor& logits, const LossOptions& options)
      : columns(targets.unsqueeze(1)) {
    if (options.spread == nullptr) return;
    const auto wanted = columns - options.first_id;
    columns = wanted.clamp(0, logits.size(1) - 1);
    elsewhere = columns != wanted;
  }

  at::Tensor columns;    // any column for a target that is elsewhere
  at::Tensor elsewhere;  // undefined if the head is whole
};

/// The losses and the logsumexp of all members' logits, given that of this member's and the logits
/// at `targets.columns`. All are [n, 1].
std::pair<at::Tensor, at::Tensor> over_all_parts(const at::Tensor& log_sums,
                                                 const at::Tensor& picked,
                                                 const TargetColumns& targets,
                                                 parallel::Group& group) {
  const auto own = at::cat(
      {log_sums, picked.new_ones(picked.sizes()), picked.masked_fill(targets.elsewhere, 0)}, 1);
  const auto whole = merge_summaries(own, group).split(1, 1);
  return {whole[1].log() + (whole[0] - whole[2]), whole[1].log() + whole[0]};
}

void cross_entropy_fused(const Chunk& chunk, const LossOptions& options) {
  const cpu::CrossEntropy arguments{
      .logits = matrix_of(chunk.logits),
      .targets = chunk.targets.const_data_ptr<int64_t>(),
      .first_id = options.first_id,
      .losses = chunk.losses.mutable_data_ptr<float>(),
      .log_sums = chunk.log_sums.mutable_data_ptr<float>(),
      .logits_grad = matrix_of(chunk.logits_grad),
      .scale = static_cast<float>(options.scale),
      .z_loss = static_cast<float>(options.z_loss),
      .soft_cap = static_cast<float>(options.soft_cap),
  };
  count_passes(chunk.logits, chunk.logits_grad);
  const KernelTable& kernels = kernels_for(chunk.logits);
  if (options.spread == nullptr) {
    const int64_t vocab = chunk.logits.size(1);
    TORCH_CHECK(takes_gpu_kernels(chunk.logits) ||
                    (chunk.targets >= 0).logical_and(chunk.targets < vocab).all().item<bool>(),
                "head_loss: a target is outside the vocabulary of ", vocab);
    kernels.cross_entropy(arguments);
    return;
  }
  const auto summaries = [](const at::Tensor& x) {
    return static_cast<cpu::LogitSummary*>(x.data_ptr());
  };
  const auto own = chunk.logits.new_empty({chunk.logits.size(0), 3});
  kernels.begin_cross_entropy(arguments, summaries(own));
  const auto whole = merge_summaries(own, *options.spread);
  kernels.finish_cross_entropy(arguments, summaries(own), summaries(whole));
}

void cross_entropy_portable(const Chunk& chunk, const LossOptions& options) {
  const TargetColumns targets(chunk.targets, chunk.logits, options);
  const auto logits = soft_capped(chunk.logits, options.soft_cap);
  const auto log_probabilities = logits.log_softmax(1);
  const auto picked = log_probabilities.gather(1, targets.columns);
  const auto picked_logits = logits.gather(1, targets.columns);
  const auto own_log_sums = picked_logits - picked;
  const auto [losses, log_sums] =
      options.spread == nullptr
          ? std::pair(-picked, own_log_sums)
          : over_all_parts(own_log_sums, picked_logits, targets, *options.spread);
  chunk.losses.copy_(losses.squeeze(1));
  chunk.log_sums.copy_(log_sums.squeeze(1));
  if (!chunk.logits_grad.defined()) return;
  const auto factor = (1 + 2 * options.z_loss * log_sums) * options.scale;
  if (options.spread != nullptr) factor.mul_((own_log_sums - log_sums).exp());
  at::Tensor grad = chunk.logits_grad;
  at::mul_out(grad, log_probabilities.exp_(), factor);
  // The target's entry is a difference, so it is formed in fp32 and rounded once.
  const auto plain = picked.exp() * factor;
  auto entry = plain - options.scale;
  if (options.spread != nullptr) entry = plain.where(targets.elsewhere, entry);
  grad.scatter_(1, targets.columns, entry.to(grad.scalar_type()));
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
  // A GPU's kernels and its fastest products need each row to start on a 16-byte boundary.
  const bool aligns = cross_entropy == cross_entropy_fused && takes_gpu_kernels(input);
  const auto room = [&](at::ScalarType type) {
    return input.new_empty({std::min(options.chunk, tokens), round_up(vocab, aligns ? 8 : 1)}, type)
        .narrow(1, 0, vocab);
  };
  const auto logits_room = room(at::kFloat);
  const bool rounds = trains && input.scalar_type() != at::kFloat;
  const auto grad_room = rounds ? room(input.scalar_type()) : logits_room;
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
  return chunked_loss(x, head, targets, options, cross_entropy_fused);
}

HeadLoss head_loss_portable(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                            const LossOptions& options) {
  return chunked_loss(x, head, targets, options, cross_entropy_portable);
}

HeadLoss head_loss_reference(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                             const LossOptions& options) {
  const auto logits =
      soft_capped(x.to(sum_type(x)).mm(tracked(head).to(sum_type(x)).t()), options.soft_cap);
  const TargetColumns places(targets, logits, options);
  const auto picked = logits.gather(1, places.columns);
  const auto own_log_sums = logits.logsumexp(1, /*keepdim=*/true);
  const auto [losses, log_sums] =
      options.spread == nullptr ? std::pair(own_log_sums - picked, own_log_sums)
                                : over_all_parts(own_log_sums, picked, places, *options.spread);
  return totals(losses.squeeze(1), log_sums.squeeze(1), options);
}

at::Tensor soft_capped(const at::Tensor& x, double cap) {
  return cap > 0 ? (x / cap).tanh() * cap : x;
}

int64_t default_loss_chunk(int64_t vocab_size, at::Device device) {
  const auto fitting = [&](uint64_t logits) {
    return static_cast<int64_t>(std::bit_floor(logits / vocab_size));
  };
  return device.is_cpu() ? std::clamp<int64_t>(fitting(1U << 24U), 256, 1024)
                         : std::clamp<int64_t>(fitting(1U << 28U), 1024, 8192);
}

}  // namespace ingot::ops
