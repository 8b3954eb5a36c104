#include "sweep/sweep.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/console.h"
#include "base/stop_signals.h"
#include "base/stopwatch.h"
#include "report/page.h"
#include "sweep/summary.h"
#include "sweep/tables.h"

namespace ingot::sweep {
namespace {

constexpr double kSecondsBetweenSummaries = 10;

void refuse_shared_destinations(const std::vector<Run>& runs) {
  std::set<std::pair<std::string, std::string>> taken;
  for (const Run& run : runs) {
    for (const auto& [key, place] : run.facts.destinations.items()) {
      if (taken.emplace(key, place.get<std::string>()).second) continue;
      throw InputError(
          {.key = key,
           .cause = fmt::format("several runs would write to {}", place.get<std::string>()),
           .fix = fmt::format("set {}=null for the sweep", key)});
    }
  }
}

/// The page has the curves of each setting at its best values only.
void write_summary(const fs::path& folder, const Json& summary) {
  write_file_atomically(folder / "summary.json", json_page(summary));
  write_file_atomically(folder / "summary.csv", summary_csv(summary));
  std::deque<report::History> histories;
  std::vector<const report::History*> shown;
  for (const Json& run : summary["runs"]) {
    const report::RunFiles files{folder / run["folder"].get<std::string>()};
    if (run["chosen"] != true || !fs::exists(files.metrics())) continue;
    histories.emplace_back(files).update();
    shown.push_back(&histories.back());
  }
  write_file_atomically(report::RunFiles{folder}.page(),
                        report::render_page(shown, /*live=*/false, summary));
}

Outcome conclude(const std::vector<Run>& runs, const fs::path& folder) {
  const auto count = [&](Status status) {
    return std::ranges::count(runs, status, [](const Run& run) { return run.record.status; });
  };
  console::note(fmt::format("The report is {}.", report::RunFiles{folder}.page().string()));
  if (const auto left = count(Status::kUnfinished); left > 0) {
    console::note(fmt::format("Stopped with {} of {} runs to finish. Run it again to go on.", left,
                              runs.size()));
    return Outcome::kStopped;
  }
  if (const auto failed = count(Status::kFailed); failed > 0) {
    console::note(fmt::format(
        "error: {} of {} runs failed\n  fix: see their logs; running the command again tries each "
        "a second time, and --retry any number of times",
        failed, runs.size()));
    return Outcome::kFailed;
  }
  if (count(Status::kComplete) > 0) return Outcome::kDone;
  console::note("error: every run diverged\n  fix: lower optim.lr, or search it with --tune");
  return Outcome::kFailed;
}

}  // namespace

Outcome run_sweep(const SweepOptions& options, const Planner& planner) {
  const Grid grid = make_grid(options.grid);
  Ledger ledger(options.out);
  std::vector<std::string> planned(grid.cells.size());
  std::ranges::transform(grid.cells, planned.begin(), settings_text);
  std::vector<Run> runs;
  for (Facts& facts : plan_all(grid.cells, planner)) {
    runs.push_back({.cell = grid.cells[runs.size()], .facts = std::move(facts)});
  }
  refuse_shared_destinations(runs);
  const Yardstick yardstick(grid, runs);

  const StopSignals signals;
  ledger.enter(runs, options.renewal);
  const auto update = [&] {
    Json summary = summarize(grid, runs, yardstick);
    write_summary(ledger.folder(), summary);
    return summary;
  };
  Stopwatch since_update;
  // An earlier summary may be of another grid.
  if (update()["complete"] == false) {
    for (const auto& warning : yardstick.warnings()) console::warn(warning);
  }
  try {
    train_all(runs, planned, ledger, options.runner, [&] {
      if (since_update.seconds() < kSecondsBetweenSummaries) return;
      update();
      since_update.restart();
    });
  } catch (const InputError&) {
    update();
    throw;
  }
  const Json summary = update();
  console::print(summary_text(summary));
  for (const Json& warning : summary["warnings"]) console::warn(warning.get<std::string>());
  return conclude(runs, ledger.folder());
}

}  // namespace ingot::sweep
