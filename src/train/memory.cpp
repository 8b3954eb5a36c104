#include "train/memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "model/cost.h"
#include "model/decoder.h"
#include "optim/optimizer.h"

namespace ingot::train {
namespace {

/// In one pass. Enough for efficient products; more only costs memory and cache.
constexpr int64_t kTokensPerThread = 1024;
constexpr int64_t kTokensPerGpu = 32768;
constexpr double kProgramBytes = 150e6;
constexpr double kGpuContextBytes = 1e9;
/// Other processes need some memory too.
constexpr double kUsableShare = 0.8;

}  // namespace

MemoryEstimate fit_memory(RunConfig& run, const model::Shape& shape, c10::Device device,
                          double available) {
  TrainConfig& train = run.train;
  const auto units = model::Decoder::parameters(shape);
  const auto parameters = static_cast<double>(params::parameter_count(units));
  const bool mixed = run.runtime.precision == ops::Precision::kBf16Mixed;
  MemoryEstimate memory{.weights = parameters * (mixed ? 6 : 4),
                        .gradients = parameters * 4,
                        .optimizer = optim::state_bytes(run.optim, units),
                        .program = device.is_cpu() ? kProgramBytes : kGpuContextBytes};
  const int64_t seq_len = train.seq_len.value();
  const int64_t batch = train.batch_size.value();
  const int64_t chunk = train.loss_chunk.value_or(ops::default_loss_chunk(shape.vocab, device));
  const bool portable = !device.is_cpu() || run.runtime.kernels == ops::Kernels::kPortable;
  const auto fits = [&](int64_t rows, Recompute recompute) {
    memory.activations = model::activation_bytes(
        shape, {rows * seq_len, chunk, mixed ? 2 : 4, recompute == Recompute::kFull, portable});
    // Only the head's gradient is there when a step's first backward pass begins.
    const double later_gradients =
        memory.gradients - 4 * static_cast<double>(shape.vocab * shape.width);
    memory.reused = rows < batch ? 0 : std::min(memory.activations, later_gradients);
    return memory.total() <= kUsableShare * available;
  };

  const int64_t pass_tokens =
      device.is_cpu() ? kTokensPerThread * run.runtime.threads.value() : kTokensPerGpu;
  const int64_t passes = ceil_div(batch, ceil_div(pass_tokens, seq_len));
  int64_t rows = std::min(batch, train.micro_batch.value_or(ceil_div(batch, passes)));
  const int64_t fewest = train.micro_batch ? rows : 1;
  const Recompute recompute = train.recompute.value_or(
      fits(fewest, Recompute::kNone) ? Recompute::kNone : Recompute::kFull);
  while (!fits(rows, recompute) && rows > fewest) rows /= 2;
  train.micro_batch = rows;
  train.recompute = recompute;
  train.loss_chunk = chunk;
  return memory;
}

void require_memory(const MemoryEstimate& memory, double available) {
  if (memory.total() <= available) return;
  const bool model_fits = memory.total() + memory.reused - memory.activations <= available;
  throw InputError({
      .key = model_fits ? "train.seq_len" : "model",
      .cause = fmt::format(
          "the run needs about {} of memory ({} of it for activations), but there is {}",
          format_bytes(memory.total()), format_bytes(memory.activations), format_bytes(available)),
      .fix = model_fits
                 ? "set train.micro_batch=1 and train.recompute=full, or shorten train.seq_len"
                 : "choose a smaller model; `ingot plan` shows what each needs",
  });
}

}  // namespace ingot::train
