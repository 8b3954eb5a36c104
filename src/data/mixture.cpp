#include "data/mixture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/console.h"
#include "base/progress.h"
#include "base/units.h"

namespace ingot::data {
namespace {

constexpr int64_t kUsualShuffleRows = 20480;
/// Bounds the memory of the two pools that a loader holds, and the wait for the first.
constexpr int64_t kMostAutoPoolTokens = 1 << 24;

/// The sources of a mixture share the shuffle as they share the rows.
int64_t pool_rows(const DataConfig& config, int64_t seq_len, double share) {
  // With nothing to shuffle, a window's worth keeps an error close to the step that it belongs to.
  if (!config.shuffle) return ceil_div(config.window_bytes / 4, seq_len);
  const int64_t rows = config.shuffle_rows.value_or(
      std::min(kUsualShuffleRows, ceil_div(kMostAutoPoolTokens, seq_len)));
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(rows)));
}

std::string_view noun_for(const Source::Facts& facts) {
  if (facts.kind == Source::Kind::kTokenizedRows) return "row";
  return facts.chat ? "chat" : "document";
}

}  // namespace

Mixture::Mixture(const std::vector<WeightedSource>& sources, const DataConfig& config,
                 int64_t seq_len, uint64_t seed) {
  double total = 0;
  for (const auto& source : sources) total += source.weight;
  for (const auto& [source, weight] : sources) {
    Cut cut{.seq_len = seq_len, .pool_rows = pool_rows(config, seq_len, weight / total)};
    if (config.shuffle) cut.order = Random(seed, "data");
    if (cut.order && !parts_.empty()) cut.order = cut.order->fork("source").fork(parts_.size());
    auto census = source->census(seq_len);
    if (census.rows == 0 && source->facts().exact) {
      source->refuse_too_little(seq_len, "to train on", "train.seq_len");
    }
    census.rows = std::max<int64_t>(census.rows, 1);
    warn_of_cuts(source->facts(), census.tally, seq_len);
    parts_.push_back({source, weight / total, cut, census});
  }
}

bool Mixture::pads() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.source->facts().pads; });
}

int64_t Mixture::rows_per_epoch() const {
  int64_t rows = 0;
  for (const auto& part : parts_) rows += part.census.rows;
  return rows;
}

int64_t Mixture::count_rows_per_epoch() const {
  int64_t rows = 0;
  for (const auto& part : parts_) {
    rows += part.source->facts().streams
                ? count_rows(part, std::numeric_limits<int64_t>::max(), "counting an epoch")
                : part.census.rows;
  }
  return rows;
}

std::vector<std::string> Mixture::summary() const {
  std::vector<std::string> lines;
  for (const auto& part : parts_) {
    const auto& facts = part.source->facts();
    lines.push_back(fmt::format(
        "training on {} from {}{}", describe_contents(facts, part.census.tally), facts.name,
        parts_.size() > 1 ? fmt::format(", as {:.3g}% of the tokens", 100 * part.share) : ""));
  }
  return lines;
}

int64_t count_rows(const Mixture::Part& part, int64_t enough, std::string_view activity) {
  const int64_t expected = std::min(part.census.rows, enough);
  Progress progress("row", expected);
  int64_t rows = 0;
  const auto count = [&](const Pool& pool) {
    rows += pool.rows->size();
    progress.update(std::min(rows, expected - 1), activity);
    return rows < enough;
  };
  part.source->for_each_pool(part.cut, /*epoch=*/0, {}, count, {});
  return rows;
}

void warn_of_cuts(const Source::Facts& facts, const Tally& tally, int64_t seq_len) {
  const auto among = fmt::format("of {}{} {}s in {}", facts.exact ? "" : "the first ",
                                 tally.documents, noun_for(facts), facts.name);
  if (10 * tally.truncated > tally.documents) {
    console::warn(fmt::format(
        "{} {} are truncated to {} tokens and lose their end; a larger seq_len keeps more",
        tally.truncated, among, seq_len + 1));
  }
  if (tally.dropped > 0) {
    console::warn(fmt::format("{} {} are dropped: they have no target within {} tokens",
                              tally.dropped, among, seq_len + 1));
  }
}

std::string describe_contents(const Source::Facts& facts, const Tally& tally) {
  const auto count = [](int64_t number) { return format_count(static_cast<double>(number)); };
  if (!facts.exact) return fmt::format("a stream of about {} tokens", count(facts.tokens));
  std::string text = fmt::format("{} tokens", count(facts.tokens));
  if (facts.kind == Source::Kind::kTokenFiles) return text;
  text += fmt::format(" in {} {}{}", count(tally.documents), noun_for(facts),
                      tally.documents == 1 ? "" : "s");
  std::vector<std::string> losses;
  for (const auto& [number, what] : {std::pair{tally.empty, "empty skipped"},
                                     {tally.bad_rows, "bad skipped"},
                                     {tally.truncated, "truncated"},
                                     {tally.dropped, "dropped"}}) {
    if (number > 0) losses.push_back(fmt::format("{} {}", number, what));
  }
  return losses.empty() ? text : fmt::format("{} ({})", text, fmt::join(losses, ", "));
}

}  // namespace ingot::data
