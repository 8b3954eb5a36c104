#include "sweep/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/console.h"
#include "base/stop_signals.h"
#include "base/units.h"
#include "sweep/child.h"
#include "sweep/tables.h"

namespace ingot::sweep {
namespace {

constexpr double kSecondsInHour = 3600;
constexpr const char* kOutOfMemory = "out of memory";

/// The system answers a lack of memory with SIGKILL, to the process or to one of its ranks.
bool ran_out_of_memory(const Exit& ended) {
  const auto says = [&](const char* text) { return ended.error.find(text) != std::string::npos; };
  return ended.signal == SIGKILL || says("killed by signal 9 ") || says(kOutOfMemory);
}

Json lost_mix(const char* status, const std::string& error) {
  return {{"status", status}, {"error", error}};
}

/// Null if it was stopped.
Json time_mix(const Cell& cell, const Facts& facts, const TimingOptions& options) {
  if (!facts.refusal.empty())
    return lost_mix(facts.lacks_memory ? kOutOfMemory : "invalid", facts.refusal);
  std::vector<std::string> words{running_program(options.program), "bench", "--json", "--ranks",
                                 std::to_string(facts.ranks)};
  words.insert(words.end(), options.flags.begin(), options.flags.end());
  words.insert(words.end(), cell.arguments.begin(), cell.arguments.end());
  const TemporaryFolder folder;
  const auto output = folder.path() / "figures.json";
  Child child(std::move(words), {}, output, folder.path() / "log");
  for (; !child.poll(); doze()) {
    if (StopSignals::requested()) child.ask_to_stop();
  }
  const Exit ended = child.poll().value();
  if (ended.is_stop()) return nullptr;
  if (ended.status != 0)
    return lost_mix(ran_out_of_memory(ended) ? kOutOfMemory : "failed", ended.error);
  const Json figures = read_json_object(output);
  const double hours =
      figures.at("step_seconds").get<double>() * static_cast<double>(facts.steps) / kSecondsInHour;
  Json mix{{"status", "ok"},
           {"error", nullptr},
           {"hours", hours},
           {"device_hours", hours * static_cast<double>(facts.ranks)},
           {"run_tokens", facts.tokens}};
  mix.update(figures);
  return mix;
}

std::string mixes_text(const std::vector<Json>& mixes) {
  std::vector<Row> rows(1);
  for (const auto& key : mixes.front()["values"].items()) rows[0].push_back(key.key());
  rows[0].insert(rows[0].end(),
                 {"hours", "device hours", "tokens", "tokens/s", "seconds a step", "peak memory"});
  for (const Json& mix : mixes) {
    Row& row = rows.emplace_back();
    for (const Json& value : mix["values"]) row.push_back(value_text(value));
    if (mix["status"] != "ok") {
      row.push_back(fmt::format("{}: {}", value_text(mix["status"]), value_text(mix["error"])));
      continue;
    }
    const auto brief = [&](const char* field) {
      const double number = mix[field];
      return number < 100 ? fmt::format("{:.3g}", number) : fmt::format("{:.0f}", number);
    };
    row.insert(row.end(), {brief("hours"), brief("device_hours"), format_count(mix["run_tokens"]),
                           format_count(mix["tokens_per_second"]), brief("step_seconds"),
                           format_bytes(mix["peak_memory_bytes"])});
  }
  return in_columns(rows);
}

}  // namespace

Outcome time_mixes(const TimingOptions& options, const Planner& planner) {
  const auto cells = make_mixes(options.arguments, "--sweep", options.axes);
  const auto facts = plan_all(cells, planner);
  const StopSignals signals;
  std::vector<Json> mixes;
  for (size_t index = 0; index < cells.size() && !StopSignals::requested(); ++index) {
    console::note(
        fmt::format("[{}/{}] {}", index + 1, cells.size(), label_of(cells[index].choices)));
    const Json result = time_mix(cells[index], facts[index], options);
    if (result.is_null()) break;
    mixes.push_back({{"values", values_of(cells[index].choices)}});
    mixes.back().update(result);
  }
  std::ranges::stable_sort(mixes, {}, [](const Json& mix) { return mix.value("hours", HUGE_VAL); });
  if (options.json) {
    console::print(json_line({{"mixes", mixes}}));
  } else if (!mixes.empty()) {
    console::print(mixes_text(mixes));
  }
  if (mixes.size() < cells.size()) return Outcome::kStopped;
  if (mixes.front()["status"] == "ok") return Outcome::kDone;
  console::note("error: no mix could be timed\n  fix: see the reason beside each");
  return Outcome::kFailed;
}

}  // namespace ingot::sweep
