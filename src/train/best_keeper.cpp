#include <fmt/format.h>

#include <limits>

#include "base/console.h"
#include "base/error.h"
#include "parallel/world.h"
#include "train/export.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

constexpr const char* kScoreFile = "best.json";

/// The score lies with the model, so the two agree after any crash.
/// One from other validation data does not count.
double score_of(const fs::path& best, int64_t tokens) {
  try {
    Json score = read_json_object(best / kScoreFile);
    if (score["valid_loss"].is_number() && score["valid_tokens"] == tokens)
      return score["valid_loss"];
  } catch (const InputError& error) {
    if (fs::exists(best))
      console::warn(fmt::format("{} will be replaced: {}", best.string(), error.problem().cause));
  }
  return std::numeric_limits<double>::infinity();
}

class BestKeeper final : public Observer {
 public:
  BestKeeper(const Plan& plan, const RunFolder& folder)
      : plan_(&plan),
        folder_(folder.best()),
        lowest_(parallel::world().leaders(score_of(folder_, plan.validation.tokens()))) {}

  void after_step(StepEvent& event) override {
    const double loss = event.extra.value("valid_loss", lowest_);
    if (!(loss < lowest_)) return;
    const Json score{
        {"step", event.step()}, {"valid_loss", loss}, {"valid_tokens", plan_->validation.tokens()}};
    save_model(folder_, *plan_, event.trainer, {{kScoreFile, json_page(score)}});
    lowest_ = loss;
  }

 private:
  const Plan* plan_;
  fs::path folder_;
  double lowest_;
};

}  // namespace

std::unique_ptr<Observer> make_best_keeper(const Plan& plan, const RunFolder& folder) {
  return std::make_unique<BestKeeper>(plan, folder);
}

}  // namespace ingot::train
