#pragma once

#include <optional>
#include <string>

#include "config/types.h"

namespace ingot::train {

struct Duration {
  double seconds = 0;
};

/// Says when to stop so that a checkpoint is saved before the job's time is up.
class TimeLimit {
 public:
  /// A limit counts from the launch of the process, and null is none. Under auto, Slurm or Flux is
  /// asked if this is a job of theirs.
  TimeLimit(const config::Auto<std::optional<Duration>>& limit, Duration margin);

  bool is_near() const;

 private:
  std::optional<double> stop_at_;  // in seconds since the launch
};

/// Reads "90" and Slurm's "5:30", "1:05:30" and "2-01:05:30".
std::optional<double> parse_time_left(const std::string& text);

}  // namespace ingot::train

template <>
struct ingot::config::Codec<ingot::train::Duration> {
  static std::string type() { return "seconds, or a number with s, m, h or d"; }
  static train::Duration read(const Value& value, const std::string& key);
  static Value write(train::Duration duration) { return Codec<double>::write(duration.seconds); }
};
