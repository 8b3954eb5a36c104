#include "sweep/yardstick.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/units.h"
#include "sweep/curves.h"

namespace ingot::sweep {
namespace {

/// Whole steps of different sizes make lengths differ a little.
constexpr double kSameBudget = 1.05;

double tokens_of(const Run& run) { return static_cast<double>(run.facts.tokens); }

}  // namespace

Yardstick::Yardstick(const Grid& grid, const std::vector<Run>& runs) : metric_(kValidLoss) {
  const Facts& first = runs.front().facts;
  const auto all_share = [&](const auto& field) {
    return std::ranges::all_of(runs, [&](const Run& run) {
      return std::invoke(field, run.facts) == std::invoke(field, first);
    });
  };
  auto basis = &Facts::valid_tokens;
  if (all_share(basis) && first.valid_tokens.empty()) {
    metric_ = kTrainingLoss;
    basis = &Facts::training_tokens;
    warnings_.emplace_back(
        "there is no validation data, so the runs are compared by their training loss over the "
        "last tenth of the steps; set data.valid to a file or a fraction");
  } else if (!all_share(basis) && all_share(&Facts::valid_text) && !first.valid_text.empty()) {
    metric_ = kBitsPerByte;
    basis = &Facts::valid_text;
    warnings_.emplace_back(
        "the runs have different tokenizers, so they are compared in bits per byte, not by "
        "valid_loss");
  }
  const auto window = [](const Facts& facts) { return facts.definition.value("eval.seq_len", 0); };
  if (metric_ != kTrainingLoss && !all_share(window)) {
    warnings_.emplace_back(
        "the runs validate in windows of different lengths, which favours the longer; set "
        "eval.seq_len for them all");
  }

  const auto logged = [](const Facts& facts) {
    return std::pair(facts.definition.value("log.every", 1),
                     facts.definition.value("log.mean", false));
  };
  if (metric_ == kTrainingLoss && !all_share(logged)) {
    warnings_.emplace_back(
        "the runs log different steps; give them the same log.every and log.mean");
  }
  const auto [least, most] = std::ranges::minmax(runs | std::views::transform(tokens_of));
  if (most > kSameBudget * least) {
    warnings_.push_back(
        fmt::format("the runs train on different numbers of tokens, from {} to {}; train.tokens "
                    "gives them one budget",
                    format_count(least), format_count(most)));
  }

  std::vector<const std::string*> bases(grid.settings.size());
  for (const Run& run : runs) {
    const std::string*& known = bases[run.cell.setting];
    if (known != nullptr && *known != run.facts.*basis) {
      throw InputError(
          {.place = "--tune",
           .cause = fmt::format("the runs of {} are scored on different data, so none is the best",
                                grid.settings[run.cell.setting].name),
           .fix = "give them all the same files in data.valid, and the same eval.seq_len"});
    }
    known = &(run.facts.*basis);
  }
  for (size_t index = 0; index < bases.size(); ++index) {
    compares_.push_back(*bases[index] == *bases[grid.baseline]);
    if (compares_.back()) continue;
    warnings_.push_back(
        fmt::format("{} is not scored on the baseline's data, so the two are not compared; give "
                    "both the same files in data.valid, and the same eval.seq_len",
                    grid.settings[index].name));
  }
}

}  // namespace ingot::sweep
