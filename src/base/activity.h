#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Names what this thread is doing for as long as it lives. Activities nest. Traces show them, and
/// memory snapshots take the owners of buffers from them.
class Activity {
 public:
  /// Told of each activity of the thread that installed it.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void begin(std::string_view name) = 0;
    virtual void end() = 0;
  };

  /// `name` must outlive it.
  explicit Activity(std::string_view name);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  /// The innermost one; "" if there is none.
  static std::string_view current();
  /// All of them from the outermost, as "forward/block 3/attention".
  static std::string path();
  /// Null removes the listener.
  static void listen(Listener* listener);

 private:
  std::string_view name_;
  const Activity* outer_;
  Listener* listener_;
};

}  // namespace ingot
