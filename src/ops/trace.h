#pragma once

#include <c10/core/Event.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/activity.h"
#include "base/json.h"
#include "base/stopwatch.h"

namespace ingot::ops {

/// While it lives, it times this thread's activities and LibTorch calls. On a GPU it also times
/// when the device works on each activity.
class Trace final : Activity::Listener {
 public:
  explicit Trace(c10::Device device);
  ~Trace() override;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// What has ended so far, in Chrome's trace format. Waits for the device.
  Json events() const;

 private:
  struct Span {
    std::string name;
    bool is_activity;
    double begin;
    std::optional<double> end;
    std::vector<c10::Event> marks;  // on a GPU, of the beginning and the end
  };

  void begin(std::string_view name) override { open(name, /*is_activity=*/true); }
  void open(std::string_view name, bool is_activity);
  void end() override;
  void mark(Span& span) const;

  c10::Device device_;
  Stopwatch clock_;
  Span origin_{.is_activity = true};
  std::deque<Span> spans_;
  std::vector<Span*> open_;
  uint64_t callback_;
};

}  // namespace ingot::ops
