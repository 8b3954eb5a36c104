#include "base/stopwatch.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

class Validator final : public Observer {
 public:
  explicit Validator(const Plan& plan)
      : set_(&plan.validation), interval_(plan.config.eval.every.value().steps(plan.steps())) {}

  void after_step(StepEvent& event) override {
    if (set_->tokens() == 0 || !(event.last || event.due(interval_))) return;
    const Stopwatch clock;
    const auto score = set_->score(event.trainer.model);
    event.extra["valid_loss"] = score.loss();
    event.extra["valid_bits_per_byte"] = score.bits_per_byte();
    event.extra["valid_nll_per_document"] = score.nll_per_document();
    event.extra["eval_seconds"] = clock.seconds();
  }

 private:
  const ValidationSet* set_;
  int64_t interval_;
};

}  // namespace

std::unique_ptr<Observer> make_validator(const Plan& plan) {
  return std::make_unique<Validator>(plan);
}

}  // namespace ingot::train
