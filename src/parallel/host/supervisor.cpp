#include "parallel/host/supervisor.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <map>

#include "base/console.h"
#include "base/stopwatch.h"
#include "parallel/host/mpi.h"
#include "parallel/host/spawn.h"
#include "parallel/host/tether.h"

namespace ingot::parallel {
namespace {

constexpr int kPollMilliseconds = 10;
/// For the other ranks to follow the first that ends, and for mpirun to follow them.
constexpr double kGraceSeconds = 3;
constexpr int kSignalStatus = 128;

std::atomic<int> heard_signal = 0;

void hear_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGTSTP}) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    // Under nohup, a hang-up is meant to go unnoticed.
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int number) { heard_signal = number; };
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

/// A socket's path can have only about a hundred characters.
fs::path place_for_socket() {
  constexpr size_t kLongestParent = 70;
  std::error_code unusable;
  const auto usual = fs::temp_directory_path(unusable);
  return unusable || fs::absolute(usual).string().size() > kLongestParent ? "/tmp" : usual;
}

class Supervisor {
 public:
  explicit Supervisor(const LocalJob& job)
      : listener_(listen_for_ranks(folder_.path() / kSocketName)),
        children_(spawn_ranks(job, folder_.path())) {}

  /// Returns once all children and ranks have ended.
  void watch() {
    while (!children_.empty() || !ranks_.empty()) {
      // In this order, so that a rank which has died is heard to go before the rest are ended.
      const bool job_ended = reap();
      listen();
      if (const int signal = heard_signal.exchange(0)) pass_on(signal);
      if (job_ended && !status_) end_ranks();
      if (!ending_) continue;
      if (ending_->seconds() > kGraceSeconds) end_ranks();
      if (ending_->seconds() > 2 * kGraceSeconds) signal_children(SIGKILL);
    }
  }

  /// The exit status, or minus the signal to die of. Explains an end that no rank has explained.
  int verdict() const {
    if (status_) return *status_;
    const int status = child_status_;
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - kSignalStatus;
    // The ranks were still starting, or were not to be waited for.
    if (stop_signal_ != 0 && (abandoned_ || signal == SIGUSR1 || !lost_)) return -stop_signal_;
    const auto how = signal > 0 && signal < NSIG
                         ? fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal))
                         : fmt::format("ended with status {}", WEXITSTATUS(status));
    if (lost_) {
      console::note(fmt::format(
          "error: rank {} (process {}) {}\n  fix: run the same command again to go on from the "
          "last "
          "checkpoint{}",
          lost_->rank, lost_->pid, how,
          signal == SIGKILL ? "; if memory ran out, `ingot plan` shows layouts that need less"
                            : ""));
    } else {
      console::note(fmt::format("{}error: {} {}", read_file(folder_.path() / kLogName),
                                has_mpi() ? "mpirun" : "a rank", how));
    }
    return 1;
  }

 private:
  /// Whether the last child has just ended, or one has failed.
  bool reap() {
    const size_t ended = std::erase_if(children_, [&](pid_t child) {
      int status = 0;
      if (::waitpid(child, &status, WNOHANG) != child) return false;
      if (child_status_ == 0) child_status_ = status;
      return true;
    });
    return ended > 0 && (children_.empty() || child_status_ != 0);
  }

  void signal_children(int signal) const {
    for (const pid_t child : children_) ::kill(child, signal);
  }

  void listen() {
    std::vector<pollfd> sockets{{listener_, POLLIN, 0}};
    for (const auto& [descriptor, rank] : ranks_) sockets.push_back({descriptor, POLLIN, 0});
    ::poll(sockets.data(), sockets.size(), kPollMilliseconds);
    for (const pollfd& socket : sockets) {
      if (socket.revents == 0) continue;
      if (socket.fd != listener_) {
        hear(socket.fd);
      } else if (const int descriptor = accept_rank(listener_); descriptor >= 0) {
        ranks_[descriptor] = {};
      }
    }
  }

  void hear(int descriptor) {
    if (const auto greeting = hear_rank(descriptor)) {
      ranks_[descriptor] = *greeting;
      if (greeting->status < 0 || status_ || lost_) return;
      status_ = greeting->status;
      ending_.emplace();
      return;
    }
    const Greeting last = ranks_.extract(descriptor).mapped();
    ::close(descriptor);
    if (ending_) return;
    // A child's status will tell how it died.
    lost_ = last;
    ending_.emplace();
  }

  void signal_ranks(int signal) const {
    for (const auto& [descriptor, rank] : ranks_) {
      if (rank.pid > 0) ::kill(rank.pid, signal);
    }
  }

  void end_ranks() {
    if (!ending_) ending_.emplace();
    signal_ranks(SIGKILL);
  }

  void pass_on(int signal) {
    if (signal == SIGTSTP) {
      signal_ranks(SIGSTOP);
      ::raise(SIGSTOP);
      signal_ranks(SIGCONT);
    } else if (ranks_.empty() || (signal == SIGINT && stop_signal_ == SIGINT)) {
      stop_signal_ = signal;
      abandoned_ = true;
      end_ranks();
      signal_children(SIGTERM);
    } else {
      stop_signal_ = signal;
      signal_ranks(SIGUSR1);
    }
  }

  TemporaryFolder folder_{place_for_socket()};
  int listener_;
  std::vector<pid_t> children_;    // mpirun, or the ranks, until they end
  int child_status_ = 0;           // the first that is not 0
  std::map<int, Greeting> ranks_;  // by descriptor
  std::optional<int> status_;      // the first that a rank has reported
  std::optional<Greeting> lost_;   // the rank that ended before that
  std::optional<Stopwatch> ending_;
  int stop_signal_ = 0;
  bool abandoned_ = false;
};

int run_job(const LocalJob& job) {
  Supervisor supervisor(job);
  supervisor.watch();
  return supervisor.verdict();
}

}  // namespace

int supervise(const LocalJob& job) {
  hear_signals();
  const int verdict = run_job(job);
  if (verdict >= 0) return verdict;
  std::signal(-verdict, SIG_DFL);
  ::raise(-verdict);
  return kSignalStatus - verdict;
}

}  // namespace ingot::parallel
