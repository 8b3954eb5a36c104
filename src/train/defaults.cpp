#include "train/defaults.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/units.h"

namespace ingot::train {
namespace {

struct Preset {
  int64_t most_tokens;
  int64_t width;
  int64_t layers;
  int64_t seq_len;
};

/// Small on purpose: a first run should end on a laptop.
constexpr std::array<Preset, 4> kPresets{{
    {50'000, 64, 3, 128},
    {10'000'000, 128, 4, 128},
    {100'000'000, 256, 6, 256},
    {std::numeric_limits<int64_t>::max(), 512, 8, 512},
}};

constexpr int64_t kAssumedTokens = 2'000'000;

int64_t power_of_two_below(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

/// Pretrained weights see text once, and few chats up to three times. Fresh ones repeat small data
/// while that still helps, and stop at the usual 20 tokens a parameter.
int64_t default_tokens(const RunConfig& run, DataSize data, int64_t parameters,
                       bool tunes_on_chats) {
  if (!data) return kAssumedTokens;
  if (tunes_on_chats) return std::clamp<int64_t>(5'000'000, *data, 3 * *data);
  if (run.model.from) return *data;
  return std::min(std::max(*data, std::min<int64_t>(8 * *data, 5'000'000)), 20 * parameters);
}

}  // namespace

void choose_shape(RunConfig& run, DataSize data, int64_t usual_seq_len) {
  const int64_t tokens = data.value_or(kAssumedTokens);
  const Preset& preset = *std::ranges::lower_bound(kPresets, tokens, {}, &Preset::most_tokens);
  model::ShapeConfig& shape = run.model.shape;
  const int64_t heads = shape.num_attention_heads.value_or(shape.num_key_value_heads.value_or(1));
  shape.hidden_size = shape.hidden_size.value_or(round_up(preset.width, 2 * heads));
  if (!run.model.is_recurrent())
    shape.num_hidden_layers = shape.num_hidden_layers.value_or(preset.layers);

  int64_t seq_len = preset.seq_len;
  if (run.model.from) seq_len = std::clamp<int64_t>(power_of_two_below(tokens / 64), seq_len, 1024);
  seq_len = std::max(seq_len, usual_seq_len);
  seq_len = run.train.seq_len.value_or(
      std::min(seq_len, shape.max_position_embeddings.value_or(seq_len)));
  run.train.seq_len = seq_len;
  shape.max_position_embeddings = shape.max_position_embeddings.value_or(seq_len);
}

void choose_length(RunConfig& run, DataSize data, int64_t rows_per_epoch, int64_t parameters,
                   bool tunes_on_chats) {
  TrainConfig& train = run.train;
  const int64_t seq_len = train.seq_len.value();
  const int64_t usual_tokens = default_tokens(run, data, parameters, tunes_on_chats);
  // Both the batch and the number of steps grow as the root of the tokens.
  const int64_t step_tokens =
      power_of_two_below(static_cast<int64_t>(1.5 * std::sqrt(usual_tokens)));
  const int64_t rows = train.batch_size.value_or(ceil_div(step_tokens, seq_len));
  train.batch_size = rows;

  const int64_t usual_steps = tunes_on_chats ? std::max<int64_t>(usual_tokens / (rows * seq_len), 1)
                                             : ceil_div(usual_tokens, rows * seq_len);
  const char* key = "train.steps";
  auto steps = static_cast<double>(train.steps.value_or(usual_steps));
  if (train.tokens) {
    key = "train.tokens";
    steps = std::ceil(static_cast<double>(*train.tokens) / static_cast<double>(rows * seq_len));
  } else if (train.epochs) {
    key = "train.epochs";
    if (!data) throw InputError({.key = key, .cause = "there is no data", .fix = "set data.train"});
    const double exact =
        *train.epochs * static_cast<double>(rows_per_epoch) / static_cast<double>(rows);
    steps = std::max(1.0, std::ceil(exact - 1e-9));
  }
  if (const double total = steps * static_cast<double>(rows * seq_len); total > 1e18) {
    throw InputError({.key = key,
                      .cause = fmt::format("the run would have {:.3g} tokens", total),
                      .fix = "keep it under 1e18"});
  }
  train.steps = static_cast<int64_t>(steps);
  train.tokens.reset();
  train.epochs.reset();
}

optim::Rates default_rates(const RunConfig& run, const model::Shape& shape) {
  // Under muP the rate is that of the base width.
  const double width = std::max(static_cast<double>(shape.width) / shape.mup.widening, 128.0);
  // Passes near the published rates of models from 128 to 4096 wide.
  return {.adamw = 3e-3 * std::pow(128 / width, 2.0 / 3),
          .scale = run.model.from && !shape.lora ? 0.1 : 1};
}

void choose_validation(RunConfig& run, int64_t valid_tokens) {
  const int64_t steps = run.train.steps.value();
  // A token costs a third as much to score as to train on.
  const int64_t affordable =
      7 * valid_tokens / (run.train.batch_size.value() * run.train.seq_len.value());
  const int64_t interval =
      run.eval.every ? run.eval.every->steps(steps) : std::max(ceil_div(steps, 10), affordable);
  run.eval.every = config::Length{static_cast<double>(interval)};
}

}  // namespace ingot::train
