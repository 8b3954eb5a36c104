#pragma once

#include <c10/core/Event.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

namespace ingot::parallel {

class Watch;

/// Holds the collectives of one stream to the timeouts.
///
/// The host does not wait for them, and so gets stuck in some later call that cannot be given a
/// limit. A thread of its own waits in its place. It lives until the process ends.
class Sentry {
 public:
  using Mark = std::shared_ptr<const c10::Event>;

  Sentry(Watch& watch, c10::Device gpu);

  /// Calls `launch`, and ends the job unless that returns and its mark is reached in time.
  Mark guard(std::string_view name, const std::function<Mark()>& launch);

 private:
  struct Duty {
    std::string_view name;
    bool launching = true;
    Mark mark;  // none if the launch threw
  };

  void stand(Watch& watch, c10::Device gpu);
  bool is_first_over();

  std::mutex mutex_;
  std::condition_variable called_;
  std::deque<Duty> duties_;
};

}  // namespace ingot::parallel
