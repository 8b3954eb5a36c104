#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/activity.h"
#include "base/stopwatch.h"

namespace ingot::ops {

/// The activity of a matrix product, within that of its op.
inline constexpr std::string_view kProducts = "products";

/// What a kernel has to do at the least.
struct Work {
  double flops = 0;
  double bytes = 0;  // read and written
};

/// While it lives, it sums the time of this thread's activities by their names, each without those
/// inside it, and the work that kernels report meanwhile. On a GPU it waits for each activity.
class Tally final : Activity::Listener {
 public:
  struct Row {
    double seconds = 0;
    Work work;
  };

  explicit Tally(c10::Device device);
  ~Tally() override;
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;

  /// An op's products are "NAME products". Time outside any activity has the empty name.
  const std::map<std::string, Row>& rows() const { return rows_; }

  static bool is_counting();
  /// From any thread that works for the current activity.
  static void count(Work work);

 private:
  void begin(std::string_view name) override;
  void end() override;
  void charge_time();

  c10::Device device_;
  Stopwatch clock_;
  std::mutex mutex_;
  std::map<std::string, Row> rows_;
  std::vector<std::string> open_{""};
};

/// Reports one pass over each of the tensors, which may be undefined.
template <class... Tensors>
void count_passes(const Tensors&... tensors) {
  if (!Tally::is_counting()) return;
  Tally::count({.bytes = static_cast<double>(((tensors.defined() ? tensors.nbytes() : 0) + ...))});
}

}  // namespace ingot::ops
