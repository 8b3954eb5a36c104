#include <fmt/format.h>

#include <optional>
#include <system_error>

#include "base/console.h"
#include "ops/trace.h"
#include "parallel/world.h"
#include "params/memory_history.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

class Profiler final : public Observer {
 public:
  Profiler(const Plan& plan, const RunFolder& folder) : plan_(&plan), folder_(&folder) {
    if (!plan.config.profile.memory) return;
    memory_.emplace(plan.runtime.device, [this](const Json& snapshot) {
      if (folder_->is_claimed()) write(folder_->memory(), snapshot);
    });
  }

  void before_step(int64_t step) override {
    step_ = step;
    if (plan_->config.profile.records(step)) trace_.emplace(plan_->runtime.device);
  }

  void after_step(StepEvent& /*event*/) override {
    if (!trace_) return;
    const Json events = trace_->events();
    trace_.reset();
    write(folder_->traces(), events);
    if (memory_) write(folder_->memory(), memory_->snapshot());
  }

 private:
  void write(const fs::path& parent, const Json& content) const {
    const auto folder = parent / fmt::format("step-{}", step_);
    try {
      fs::create_directories(folder);
      write_file_atomically(folder / fmt::format("rank-{}.json", parallel::world().rank()),
                            json_line(content));
    } catch (const std::system_error& error) {
      console::warn(fmt::format("{}; training goes on", error.what()));
    }
  }

  const Plan* plan_;
  const RunFolder* folder_;
  int64_t step_ = 0;
  std::optional<ops::Trace> trace_;
  std::optional<params::MemoryHistory> memory_;
};

}  // namespace

std::unique_ptr<Observer> make_profiler(const Plan& plan, const RunFolder& folder) {
  return std::make_unique<Profiler>(plan, folder);
}

}  // namespace ingot::train
