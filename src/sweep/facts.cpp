#include "sweep/facts.h"

#include <fmt/format.h>

#include <set>

#include "base/console.h"
#include "base/progress.h"
#include "sweep/child.h"

namespace ingot::sweep {

// NOLINTNEXTLINE(readability-identifier-naming): the macro's own names.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, definition, destinations, all_keys, training_tokens,
                                   valid_tokens, valid_text, seed, steps, tokens, parameters,
                                   vocabulary, ranks, threads, gpus, memory_bytes, refusal,
                                   lacks_memory)

namespace {

Facts plan_one(const Cell& cell, const Planner& planner, bool has_arms) {
  const config::Settings settings = cell.settings();
  try {
    return planner(settings);
  } catch (const InputError& error) {
    Problem problem = settings.locate(error).problem();
    problem.cause += fmt::format(" (in the run {})", cell.name);
    if (has_arms && problem.key == "data.train" && settings.root().find(problem.key) == nullptr) {
      problem.fix += "; each run file is an arm, and one that all share goes after --common";
    }
    throw InputError(std::move(problem));
  }
}

Json plan_each(const std::vector<Cell>& cells, const Planner& planner) {
  constexpr double kSilentSeconds = 2;
  const Stopwatch clock;
  std::set<std::string> heard;
  std::vector<std::string> news;
  console::hear_warnings([&](std::string_view line) {
    if (heard.emplace(line).second) news.emplace_back(line);
  });
  Progress progress("run", std::ssize(cells));
  Json all = Json::array();
  for (const Cell& cell : cells) {
    // The first shows its downloads. The others would mostly say the same again.
    const bool is_quiet = !all.empty();
    console::mute(is_quiet);
    all.push_back(plan_one(cell, planner, cells.back().setting > 0));
    console::mute(false);
    for (const auto& line : std::exchange(news, {})) {
      if (is_quiet) console::warn(line);
    }
    if (clock.seconds() > kSilentSeconds) progress.update(std::ssize(all), "checked");
  }
  return all;
}

}  // namespace

std::vector<Facts> plan_all(const std::vector<Cell>& cells, const Planner& planner) {
  return in_own_process([&] { return plan_each(cells, planner); }).get<std::vector<Facts>>();
}

}  // namespace ingot::sweep
