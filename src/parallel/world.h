#pragma once

#include <exception>
#include <map>
#include <string>
#include <vector>

#include "parallel/group.h"

namespace ingot::parallel {

class Watch;

/// Thrown on the ranks that leave it to another to say what went wrong.
struct FailedElsewhere : std::exception {};

/// A few numbers from each rank.
struct Table {
  std::vector<std::vector<double>> rows;  // by rank

  /// Those of each `stride`-th rank: with the size of a tensor group, of each data rank.
  Table every(int64_t stride) const;
  double sum(size_t column) const;
  /// NaN counts only where there is nothing else.
  double max(size_t column) const;
};

/// All the ranks of this job. Until `join`, this process is the only one. Unless it says otherwise,
/// a method is for the main thread, and all ranks call it at the same point.
class World {
 public:
  /// Becomes one of the ranks that a launcher has started. Only the first of them then prints.
  void join(const Timeouts& timeouts);

  int rank() const { return static_cast<int>(all_->rank()); }
  int size() const { return static_cast<int>(all_->size()); }
  /// The leader writes the run's logs and models.
  bool leads() const { return rank() == 0; }
  const Seat& seat() const { return seat_; }
  static std::string host();
  /// "rank 3 on HOST".
  std::string name_of(int rank) const;
  /// By this rank, so far.
  int64_t sent_bytes() const;

  /// For a run on this device, which is the same in each call.
  Groups groups(const Mesh& mesh, at::Device device);

  /// Each rank gives as many numbers.
  Table share(const std::vector<double>& numbers);
  std::vector<std::string> share_text(const std::string& text);
  /// The leader's number, on all ranks.
  double leaders(double own) { return share({own}).rows[0][0]; }
  void barrier() { share({0}); }
  /// From any thread, and outside the order of the collectives. The leader waits for the texts of
  /// all ranks; the others get nothing.
  std::vector<std::string> tell_leader(const std::string& text);

  /// Runs `work`. If that throws on any rank, this throws on all: the lowest such rank its own
  /// exception, and the others FailedElsewhere. Of the collectives, `work` may call only
  /// share_text.
  void together(const std::function<void()>& work);
  /// Whether the ranks are still in step after an exception: it came from `together`, or there is
  /// one rank.
  bool failed_together() const { return size() == 1 || failed_together_; }

  /// Says which step messages are to name. Once this process has made one, `timeout` holds.
  void begin_step(int64_t step);
  /// While one lives, `start_timeout` holds for this rank, and for those that wait for it.
  class Patience {
   public:
    explicit Patience(World& world);
    ~Patience();
    Patience(const Patience&) = delete;
    Patience& operator=(const Patience&) = delete;

   private:
    Watch* watch_;
  };

  /// For a world that was joined. One rank may fail alone, which ends them all with one message.
  [[noreturn]] void leave(int status);
  [[noreturn]] void fail(int status, const std::string& message);
  [[noreturn]] void await_failure();

 private:
  bool have_own_gpus(at::Device gpu);
  void throw_if_any_failed(const Table& table, const std::exception_ptr& own);

  Watch* watch_ = nullptr;
  std::shared_ptr<Group> all_ = std::make_shared<Group>();
  // By their ranks. They are kept, since their work may still be under way.
  std::map<std::vector<int>, std::shared_ptr<Group>> groups_;
  bool uses_nccl_ = false;
  Seat seat_;
  int64_t steps_begun_ = 0;
  bool failed_together_ = false;
  bool all_failed_ = false;
};

/// A process is in one job at most.
World& world();

}  // namespace ingot::parallel
