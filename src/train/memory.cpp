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

using model::Recompute;

/// In one pass. Enough for efficient products; more only costs memory and cache.
constexpr int64_t kTokensPerThread = 1024;
constexpr int64_t kTokensPerGpu = 32768;
constexpr int64_t kSmallestChunk = 32;
constexpr double kProgramBytes = 175e6;
constexpr double kGpuContextBytes = 1e9;
/// Other processes need some memory too.
constexpr double kUsableShare = 0.8;

/// What does not depend on the size of a pass.
MemoryEstimate resting_memory(const RunConfig& run, const model::Shape& shape, c10::Device device) {
  const auto units = model::Decoder::parameters(shape);
  const auto parameters = static_cast<double>(params::parameter_count(units));
  const bool pure = run.runtime.precision == ops::Precision::kBf16;
  const double weight_bytes = pure ? 2 : 4;
  const double copy_bytes = run.runtime.precision == ops::Precision::kBf16Mixed ? 2 : 0;
  return {.weights = parameters * (weight_bytes + copy_bytes),
          .gradients = parameters * weight_bytes,
          .optimizer = optim::state_bytes(run.optim, units, pure ? at::kBFloat16 : at::kFloat),
          .program = device.is_cpu() ? kProgramBytes : kGpuContextBytes};
}

/// The overrides that turn `from` into `to`.
std::string differences(RunConfig from, RunConfig to) {
  const auto before = config::Keys::of(from).write();
  std::string text;
  for (const auto& key : config::Keys::of(to).list()) {
    const auto value = config::to_inline_yaml(key.write());
    if (value != config::to_inline_yaml(*before.find(key.name))) {
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", key.name, value);
    }
  }
  return text;
}

/// Gives up as little as it can: first speed, then precision, then the length of the rows.
std::string advice(const RunConfig& run, const model::Shape& shape, c10::Device device,
                   double available) {
  RunConfig open = run;
  open.train.micro_batch.reset();
  open.train.recompute.reset();
  open.train.loss_chunk.reset();
  while (true) {
    RunConfig fitted = open;
    if (const double bytes = fit_memory(fitted, shape, device, available).total();
        bytes <= available) {
      return fmt::format("with {} it needs about {}", differences(run, fitted),
                         format_bytes(bytes));
    }
    if (open.runtime.precision != ops::Precision::kBf16) {
      open.runtime.precision = ops::Precision::kBf16;
    } else if (open.train.seq_len > kSmallestChunk) {
      open.train.seq_len = *open.train.seq_len / 2;
    } else {
      return fmt::format("choose a smaller model: this one needs {} even in train.precision=bf16",
                         format_bytes(resting_memory(open, shape, device).total()));
    }
  }
}

}  // namespace

MemoryEstimate fit_memory(RunConfig& run, const model::Shape& shape, c10::Device device,
                          double available) {
  TrainConfig& train = run.train;
  MemoryEstimate memory = resting_memory(run, shape, device);
  const int64_t seq_len = train.seq_len.value();
  const int64_t batch = train.batch_size.value();
  const bool pure = run.runtime.precision == ops::Precision::kBf16;
  model::PassSize pass{
      .loss_chunk = train.loss_chunk.value_or(ops::default_loss_chunk(shape.vocab, device)),
      .element_bytes = pure || run.runtime.precision == ops::Precision::kBf16Mixed ? 2 : 4,
      .recompute = train.recompute.value_or(Recompute::none()),
      .portable = !device.is_cpu() || run.runtime.kernels == ops::Kernels::kPortable,
  };
  const auto fits = [&](int64_t rows) {
    pass.tokens = rows * seq_len;
    memory.activations = model::activation_bytes(shape, pass);
    // Only the head's gradient is there when a step's first backward pass begins.
    const double head_gradient = (pure ? 2 : 4) * static_cast<double>(shape.vocab * shape.width);
    memory.reused =
        rows < batch ? 0 : std::min(memory.activations, memory.gradients - head_gradient);
    return memory.total() <= kUsableShare * available;
  };

  const int64_t pass_tokens =
      device.is_cpu() ? kTokensPerThread * run.runtime.threads.value() : kTokensPerGpu;
  const int64_t passes = ceil_div(batch, ceil_div(pass_tokens, seq_len));
  int64_t rows = std::min(batch, train.micro_batch.value_or(ceil_div(batch, passes)));
  const int64_t fewest = train.micro_batch ? rows : 1;
  for (const Recompute leaner : {Recompute::only_mlp(), Recompute::full()}) {
    if (!train.recompute && !fits(rows) && !fits(fewest)) pass.recompute = leaner;
  }
  while (!fits(rows) && rows > fewest) rows /= 2;
  while (!fits(rows) && !train.loss_chunk && pass.loss_chunk > kSmallestChunk) pass.loss_chunk /= 2;
  train.micro_batch = rows;
  train.recompute = pass.recompute;
  train.loss_chunk = pass.loss_chunk;
  return memory;
}

void require_memory(const RunConfig& run, const model::Shape& shape, c10::Device device,
                    double available) {
  RunConfig settled = run;
  const MemoryEstimate memory = fit_memory(settled, shape, device, available);
  if (memory.total() <= available) return;
  const bool model_fits = resting_memory(run, shape, device).total() <= available;
  throw InputError({
      .key = model_fits ? "train.seq_len" : "model",
      .cause = fmt::format(
          "the run needs about {} of memory ({} of it for activations), but there is {}",
          format_bytes(memory.total()), format_bytes(memory.activations), format_bytes(available)),
      .fix = advice(run, shape, device, available),
  });
}

}  // namespace ingot::train
