#pragma once

#include <array>
#include <csignal>

namespace ingot {

/// While one exists, Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 only ask for a stop, and a closed pipe is
/// no reason to die. A second Ctrl-C ends the process at once.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  static bool requested();

 private:
  static constexpr std::array<int, 5> kSignals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGPIPE};
  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace ingot
