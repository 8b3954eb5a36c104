#include "train/validator.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "base/console.h"
#include "base/stopwatch.h"
#include "parallel/world.h"
#include "report/logger.h"
#include "report/metrics_reader.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

/// The highest accuracy of a task that a run has logged. One on other items does not count.
double best_logged_accuracy(const fs::path& run, const std::string& task, double items) {
  const auto field = [&](const char* name) { return fmt::format("tasks/{}/{}", task, name); };
  const auto items_field = field("items");
  report::MetricsReader reader(report::RunFiles{run}.metrics());
  double best = 0;
  while (const report::MetricsLine* line = reader.next()) {
    if (line->number(items_field) == items)
      best = std::max(best, line->number(field("accuracy")).value_or(0));
  }
  return best;
}

void announce_validation(int64_t step, const Json& metrics) {
  const auto figure = [](const Json& among, const char* name, fmt::format_string<double> form) {
    const Json value = among.value(name, Json());
    return value.is_number() ? fmt::format(form, value.get<double>()) : "";
  };
  const auto say = [&](const std::string& text) {
    if (!text.empty()) console::note(fmt::format("step {}: {}", step, text));
  };
  say(figure(metrics, "valid_loss", "validation loss {:.4f}") +
      figure(metrics, "valid_bits_per_byte", ", {:.3f} bits per byte"));
  say(figure(metrics, "train_eval_loss", "loss on training rows {:.4f}"));
  const Json tasks = metrics.value("tasks", Json::object());
  for (const auto& [name, figures] : tasks.items()) {
    say(name + figure(figures, "accuracy", " accuracy {:.4f}") +
        figure(figures, "best_accuracy", ", best {:.4f}"));
  }
}

class Validator final : public Observer {
 public:
  explicit Validator(const Plan& plan)
      : plan_(&plan), interval_(plan.config.eval.every.value().steps(plan.steps())) {}

  void after_step(StepEvent& event) override {
    if (!event.last && !plan_->keeps(event.step()) && !event.due(interval_)) return;
    Json metrics = validate(*plan_, event.trainer);
    if (metrics.contains("tasks") && parallel::world().leads()) add_bests(metrics["tasks"]);
    announce_validation(event.step(), metrics);
    event.extra.update(metrics);
  }

 private:
  void add_bests(Json& tasks) {
    for (const auto& [name, figures] : tasks.items()) {
      if (!best_.contains(name))
        best_[name] = best_logged_accuracy(plan_->config.folder(), name, figures["items"]);
      best_[name] = std::max(best_[name], figures["accuracy"].get<double>());
      figures["best_accuracy"] = best_[name];
    }
  }

  const Plan* plan_;
  int64_t interval_;
  std::map<std::string, double> best_;  // by task
};

model::Depths validated_depths(const Plan& plan) {
  return plan.work.shape.loop ? plan.config.recurrence.eval_depths() : model::Depths{{1}};
}

/// Under the names that `eval` gives them.
Json validation_figures(const Plan& plan, const model::Decoder& model) {
  Json figures = Json::object();
  if (plan.validation.tokens() > 0) {
    const infer::Score score = plan.validation.score(model);
    figures = {{"loss", score.loss()},
               {"bits_per_byte", score.bits_per_byte()},
               {"nll_per_document", score.nll_per_document()}};
  }
  if (plan.train_sample.tokens() > 0)
    figures["train_eval_loss"] = plan.train_sample.score(model).loss();
  if (!plan.tasks.empty()) figures["tasks"] = plan.tasks.score(model, {}).figures;
  return figures;
}

Json validation_metrics(const Plan& plan, const model::Decoder& model) {
  const Json figures = score_at_depths(model, validated_depths(plan),
                                       [&] { return validation_figures(plan, model); });
  Json metrics = Json::object();
  for (const auto& [name, value] : figures.items()) {
    const bool is_of_data = !value.is_object() && name != "train_eval_loss";
    metrics[is_of_data ? "valid_" + name : name] = value;
  }
  return metrics;
}

}  // namespace

void open_validation(Plan& plan) {
  RunConfig& run = plan.config;
  auto& window = run.eval.scoring.seq_len;
  window = window.value_or(run.train.seq_len.value());
  check_window_fits(plan.work.shape, *window);
  if (!plan.opens_inputs) return;
  if (plan.dataset) {
    plan.validation = ValidationSet(*plan.dataset, plan.tokenizer.get(), run.eval.scoring);
    plan.train_sample = ValidationSet(plan.rows.value(), run.eval.train_rows, run.seed);
  }
  std::vector<text::TokenId> end_ids;
  if (plan.source && plan.has_source_tokens) end_ids = plan.source->end_ids();
  plan.tasks =
      tasks::Suite(run.eval.tasks, {.tokenizer = plan.tokenizer,
                                    .window = *window,
                                    .data = run.data,
                                    .trains_on_chats = plan.dataset && plan.dataset->chat_style(),
                                    .end_ids = end_ids});
}

int64_t validation_cost(const Plan& plan) {
  if (!plan.work.shape.loop) return plan.scored_tokens();
  const auto depths = validated_depths(plan).values;
  return plan.scored_tokens() * std::reduce(depths.begin(), depths.end()) /
         plan.config.recurrence.mean.value();
}

Json validate(const Plan& plan, const Trainer& trainer) {
  if (plan.scored_tokens() == 0) return Json::object();
  const Activity activity("validation");
  const Stopwatch clock;
  const parallel::World::Patience patience(parallel::world());
  Json metrics;
  trainer.optimizer.with_final_weights([&] { metrics = validation_metrics(plan, trainer.model); });
  metrics["eval_seconds"] = clock.seconds();
  // Later steps pass through the observer.
  if (trainer.position.step == 0) announce_validation(0, metrics);
  return metrics;
}

std::unique_ptr<Observer> make_validator(const Plan& plan) {
  return std::make_unique<Validator>(plan);
}

}  // namespace ingot::train
