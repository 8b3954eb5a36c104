#include "base/stop_signals.h"

#include <atomic>

namespace ingot {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<bool> is_stopping = false;  // never taken back

void request_stop(int /*signal*/) { is_stopping = stop_requested = true; }

}  // namespace

StopSignals::StopSignals() {
  stop_requested = false;
  for (size_t index = 0; index < kSignals.size(); ++index) {
    const int signal = kSignals[index];
    ::sigaction(signal, nullptr, &earlier_[index]);
    // Under nohup, a hang-up is meant to go unnoticed.
    if (signal == SIGHUP && earlier_[index].sa_handler == SIG_IGN) continue;
    struct sigaction action{};
    action.sa_handler = signal == SIGPIPE ? SIG_IGN : request_stop;
    action.sa_flags = SA_RESTART | (signal == SIGINT ? static_cast<int>(SA_RESETHAND) : 0);
    ::sigaction(signal, &action, nullptr);
  }
}

StopSignals::~StopSignals() {
  for (size_t index = 0; index < kSignals.size(); ++index) {
    // A launcher may repeat its request, which must not kill a process that has done as asked.
    if (is_stopping && kSignals[index] != SIGINT) continue;
    ::sigaction(kSignals[index], &earlier_[index], nullptr);
  }
}

bool StopSignals::requested() { return stop_requested; }

}  // namespace ingot
