#include "train/validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/units.h"

namespace ingot::train {

ValidationSet::ValidationSet(const data::Dataset& dataset, const text::Tokenizer* tokenizer,
                             const infer::ScoringConfig& config)
    : origin_(dataset.valid_origin()) {
  int64_t wanted = config.rows.value_or(std::numeric_limits<int64_t>::max());
  for (auto& rows : dataset.valid_rows(config.seq_len.value(), wanted)) {
    const int64_t count = std::min(wanted, rows->size());
    wanted -= count;
    if (count > 0) rows_.push_back({std::move(rows), count});
  }
  config.warn_of_idle_keys(dataset.has_valid_text(), !rows_.empty());
  if (!dataset.has_valid_text()) return;
  auto& windows = texts_.emplace(*tokenizer, config);
  dataset.for_each_valid_text([&](std::string_view text) { return windows.add(text); });
}

ValidationSet::ValidationSet(const data::Mixture& mixture, int64_t count, uint64_t seed) {
  // A stream's pool is this many times the sample, so that the rows are not all neighbours.
  constexpr int64_t kSpread = 16;
  double share = 0;
  int64_t dealt = 0;
  for (const data::Mixture::Part& part : mixture.parts()) {
    share += part.share;
    int64_t wanted = std::llround(share * static_cast<double>(count)) - dealt;
    if (wanted == 0) continue;
    const data::Cut cut{.seq_len = part.cut.seq_len,
                        .order = Random(seed, "train_eval").fork(dealt),
                        .pool_rows = kSpread * std::min(wanted, part.cut.pool_rows / kSpread + 1)};
    dealt += wanted;
    const auto take = [&](const data::Pool& pool) {
      const int64_t taken = std::min(wanted, pool.rows->size());
      if (taken > 0) rows_.push_back({pool.rows, taken});
      return (wanted -= taken) > 0;
    };
    part.source->for_each_pool(cut, /*epoch=*/0, {}, take, {});
  }
}

int64_t ValidationSet::tokens() const {
  int64_t tokens = texts_ ? texts_->tokens() : 0;
  for (const auto& [rows, count] : rows_) tokens += count * rows->length();
  return tokens;
}

std::string ValidationSet::summary() const {
  if (tokens() == 0) return "no validation data";
  return fmt::format("validating on {} tokens {}", format_count(static_cast<double>(tokens())),
                     origin_);
}

infer::Score ValidationSet::score(const model::Decoder& model,
                                  const std::function<void(int64_t)>& report) const {
  infer::Score total = texts_ ? texts_->score(model, report) : infer::Score();
  int64_t done = total.tokens;
  for (const auto& [rows, count] : rows_) {
    const auto part = infer::score_rows(model, *rows, count, [&](int64_t tokens) {
      if (report) report(done + tokens);
    });
    total = {.nll = total.nll + part.nll, .tokens = total.tokens + part.tokens};
    done += count * rows->length();
  }
  return total;
}

void check_window_fits(const model::Shape& shape, int64_t window) {
  if (!shape.has_position_table() || window <= shape.context) return;
  throw InputError({.key = "eval.seq_len",
                    .cause = fmt::format("it is {}, but the model's table of positions ends at {}",
                                         window, shape.context),
                    .fix = fmt::format("give at most {}", shape.context)});
}

Json score_at_depths(const model::Decoder& model, const model::Depths& depths,
                     const std::function<Json()>& score) {
  Json by_depth = Json::object();
  Json last;
  for (const int64_t depth : depths.values) {
    model.iterations = depth;
    last = by_depth[std::to_string(depth)] = score();
  }
  if (depths.listed) last["by_recurrence"] = by_depth;
  return last;
}

}  // namespace ingot::train
