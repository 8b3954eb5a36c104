#pragma once

#include <map>
#include <set>

#include "base/stopwatch.h"
#include "parallel/host/courier.h"
#include "parallel/host/tether.h"
#include "parallel/mesh.h"

namespace ingot::parallel {

/// Keeps a job from hanging, and ends it with one message.
///
/// A rank that has waited too long calls the roll, which couriers answer whatever their rank is
/// doing. So it can name the rank at fault, even if it was itself waiting for another. Faults go
/// to the lowest rank that can be reached, which prints the first and tells all ranks to exit.
class Watch {
 public:
  /// Waits for at most so many seconds, and says whether it is over.
  using Awaited = std::function<bool(double seconds)>;

  /// Meets the other ranks. It lives until the process ends.
  Watch(const Courier::Connect& connect, const Timeouts& timeouts);

  Courier& courier() { return courier_; }

  /// Returns once the job is done, or ends all ranks.
  void wait(Courier::Ticket ticket, std::string_view what);
  /// The same for work that is not the courier's, from any other thread.
  void wait(const Awaited& is_over, std::string_view what);

  /// From any thread. Rank 0 gets every rank's text; the others do not wait, and get nothing.
  std::vector<std::string> tell_leader(const std::string& text);

  [[noreturn]] void fail(int status, const std::string& message, int printer = 0);
  /// Waits for another rank's `fail`.
  [[noreturn]] void await_failure();
  /// Ends this rank once all have come this far.
  [[noreturn]] void leave(int status);

  /// Begins or ends work that may take `start_timeout`. A rank starts within such work.
  void be_patient(bool begins);
  /// From any thread. The leader prints another rank's warning, unless it has printed the same.
  void note_warning(std::string_view text);

  /// "rank 3 on HOST".
  std::string name_of(int rank) const;

  std::vector<std::string> hosts;  // by rank; empty until they are known
  std::atomic<int64_t> step = 0;

 private:
  enum class Kind : char {
    kCall = 'c',
    kAnswer = 'a',
    kReport = 'r',
    kWarning = 'w',
    kFault = 'f',
    kExit = 'x'
  };

  struct Answer {
    bool waiting;
    bool patient;
  };

  struct Warning {
    int rank;
    std::string text;
    Stopwatch age;
  };

  void print_warnings(double age);
  void post(int peer, Kind kind, std::string_view text);
  void read(int peer, const std::string& letter);
  void mourn(int peer);
  std::string moment() const;
  std::map<int, Answer> call_roll(const Awaited& is_over);
  std::string blame(const std::map<int, Answer>& answers) const;
  [[noreturn]] void exit(int status);

  Timeouts timeouts_;
  Tether tether_;
  std::atomic<int> waiting_ = 0;  // threads
  std::atomic<bool> ending_ = false;
  std::atomic<int> patience_ = 1;
  std::mutex roll_mutex_;
  std::mutex mutex_;
  std::set<int> lost_;
  Stopwatch since_patient_;
  std::deque<Warning> warnings_;
  std::set<std::string> warned_;
  std::condition_variable reported_;
  std::map<int, Answer> answers_;
  std::map<int, std::deque<std::string>> reports_;
  Courier courier_;  // last, since its thread uses the rest
};

}  // namespace ingot::parallel
