#include "base/stopwatch.h"
#include "parallel/world.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

class Validator final : public Observer {
 public:
  explicit Validator(const Plan& plan)
      : plan_(&plan), interval_(plan.config.eval.every.value().steps(plan.steps())) {}

  void after_step(StepEvent& event) override {
    const bool kept = std::ranges::count(plan_->kept_steps(), event.step()) > 0;
    if (event.last || kept || event.due(interval_))
      event.extra.update(validate(*plan_, event.trainer));
  }

 private:
  const Plan* plan_;
  int64_t interval_;
};

}  // namespace

Json validate(const Plan& plan, const Trainer& trainer) {
  if (plan.validation.tokens() == 0) return Json::object();
  const Activity activity("validation");
  const Stopwatch clock;
  const parallel::World::Patience patience(parallel::world());
  infer::Score score;
  trainer.optimizer.with_final_weights([&] { score = plan.validation.score(trainer.model); });
  return {{"valid_loss", score.loss()},
          {"valid_bits_per_byte", score.bits_per_byte()},
          {"valid_nll_per_document", score.nll_per_document()},
          {"eval_seconds", clock.seconds()}};
}

std::unique_ptr<Observer> make_validator(const Plan& plan) {
  return std::make_unique<Validator>(plan);
}

}  // namespace ingot::train
