#include <fmt/format.h>

#include <cmath>

#include "base/progress.h"
#include "base/units.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

class ProgressDisplay final : public Observer {
 public:
  ProgressDisplay(const Plan& plan, const Position& start)
      : progress_("step", plan.steps(), start.step),
        step_tokens_(static_cast<double>(plan.step_tokens())) {}

  void after_step(StepEvent& event) override {
    step_seconds_ = std::lerp(step_seconds_, event.result.seconds + event.data_wait_seconds,
                              step_seconds_ == 0 ? 1 : 0.1);
    progress_.update(event.step(), fmt::format("loss {:.3f}  {} tokens/s", event.result.loss,
                                               format_count(step_tokens_ / step_seconds_)));
  }

 private:
  Progress progress_;
  double step_tokens_;
  double step_seconds_ = 0;  // smoothed
};

}  // namespace

std::unique_ptr<Observer> make_progress_display(const Plan& plan, const Position& start) {
  return std::make_unique<ProgressDisplay>(plan, start);
}

}  // namespace ingot::train
