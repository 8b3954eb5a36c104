#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/stopwatch.h"

namespace ingot {

/// Progress on stderr: a bar on a terminal, else a plain line now and then.
class Progress {
 public:
  /// `unit` names what is counted ("step"); `done` of the `total` were finished earlier.
  Progress(std::string unit, int64_t total, int64_t done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// `detail` is ASCII, and stands between the count and the time left.
  void update(int64_t done, std::string_view detail);

 private:
  std::string unit_;
  int64_t total_;
  int64_t first_;
  bool draws_bar_;
  bool shown_ = false;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace ingot
