#include "train/time_limit.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <sstream>
#include <utility>

#include "base/console.h"
#include "base/process.h"
#include "base/units.h"
#include "config/changes.h"
#include "train/checkpoint_config.h"

namespace ingot {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// A scheduler that does not answer must not hold up the run.
std::optional<double> ask(const std::string& command) {
  const auto line = fmt::format("timeout 20 {} 2>/dev/null </dev/null", command);
  std::array<char, 64> answer{};
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are literals of this file.
  if (std::FILE* output = ::popen(line.c_str(), "r")) {
    if (std::fgets(answer.data(), answer.size(), output) == nullptr) answer[0] = 0;
    ::pclose(output);
  }
  const auto left = train::parse_time_left(answer.data());
  if (!left && !std::string_view(answer.data()).starts_with("UNLIMITED")) {
    console::warn(
        fmt::format("`{}` did not tell the job's time; set checkpoint.time_limit", command));
  }
  return left;
}

std::optional<double> time_left_in_job() {
  // Flux may run inside a Slurm job, and then has the nearer limit.
  if (is_set("FLUX_JOB_ID") || is_set("FLUX_URI")) return ask("flux job timeleft");
  if (const char* end = std::getenv("SLURM_JOB_END_TIME")) {
    const auto when = train::parse_time_left(end);
    if (when > 0) return *when - static_cast<double>(std::time(nullptr));
  }
  if (is_set("SLURM_JOB_ID")) return ask("squeue -h -o %L -j \"$SLURM_JOB_ID\"");
  return std::nullopt;
}

}  // namespace

std::optional<double> train::parse_time_left(const std::string& text) {
  std::istringstream fields(text);
  double days = 0;
  double seconds = 0;
  if (!(fields >> seconds)) return std::nullopt;
  for (char separator = 0; fields >> separator;) {
    if (separator == '-') days = std::exchange(seconds, 0);
    double next = 0;
    if ((separator != '-' && separator != ':') || !(fields >> next)) return std::nullopt;
    seconds = seconds * kMinute + next;
  }
  return days * kDay + seconds;
}

train::TimeLimit::TimeLimit(const config::Auto<std::optional<Duration>>& limit, Duration margin) {
  if (limit.has_value()) {
    if (*limit) stop_at_ = (*limit)->seconds - margin.seconds;
  } else if (const auto left = time_left_in_job()) {
    stop_at_ = seconds_since_launch() + *left - margin.seconds;
  } else if (margin.seconds != CheckpointConfig().time_margin.seconds) {
    config::warn_idle("checkpoint.time_margin",
                      "no scheduler gives a limit; set checkpoint.time_limit");
  }
  if (is_near()) {
    console::warn(fmt::format(
        "less time is left than checkpoint.time_margin ({}), so the run takes only one step",
        format_duration(margin.seconds)));
  }
}

bool train::TimeLimit::is_near() const { return stop_at_ && seconds_since_launch() >= *stop_at_; }

train::Duration config::Codec<train::Duration>::read(const Value& value,
                                                     const std::string& /*key*/) {
  constexpr std::array<std::pair<char, double>, 4> kUnits{
      {{'s', 1}, {'m', kMinute}, {'h', kHour}, {'d', kDay}}};
  std::istringstream text(value.kind == Value::Kind::kScalar ? value.text : "");
  double number = 0;
  std::string unit = "s";
  std::string rest;
  if (text >> number && number >= 0 && (!(text >> unit) || !(text >> rest))) {
    for (const auto& [letter, seconds] : kUnits) {
      if (unit == std::string(1, letter)) return {number * seconds};
    }
  }
  throw WrongType{&value};
}

}  // namespace ingot
