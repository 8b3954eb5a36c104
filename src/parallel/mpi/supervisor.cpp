#include "parallel/mpi/supervisor.h"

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
#include "parallel/mpi/mpirun.h"
#include "parallel/mpi/tether.h"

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
        mpirun_(start_mpirun(job, folder_.path())) {}

  /// Returns once mpirun and all ranks have ended.
  void watch() {
    while (!mpirun_status_ || !ranks_.empty()) {
      listen();
      if (const int signal = heard_signal.exchange(0)) pass_on(signal);
      if (int status = 0; !mpirun_status_ && ::waitpid(mpirun_, &status, WNOHANG) == mpirun_) {
        mpirun_status_ = status;
        if (!status_) end_ranks();
      }
      if (!ending_) continue;
      if (ending_->seconds() > kGraceSeconds) end_ranks();
      if (ending_->seconds() > 2 * kGraceSeconds && !mpirun_status_) ::kill(mpirun_, SIGKILL);
    }
  }

  /// The exit status, or minus the signal to die of. Explains an end that no rank has explained.
  int verdict() const {
    if (status_) return *status_;
    const int status = mpirun_status_.value();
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
      console::note(fmt::format("{}error: mpirun {}", read_file(folder_.path() / kLogName), how));
    }
    return 1;
  }

 private:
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
    // mpirun ends the others, and its status tells how this one died.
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
      if (!mpirun_status_) ::kill(mpirun_, SIGTERM);
    } else {
      stop_signal_ = signal;
      signal_ranks(SIGUSR1);
    }
  }

  TemporaryFolder folder_{place_for_socket()};
  int listener_;
  pid_t mpirun_;
  std::optional<int> mpirun_status_;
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
