#include "sweep/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/types.h"
#include "sweep/curves.h"

namespace ingot::sweep {
namespace {

constexpr int kSummaryFormat = 1;

struct Result {
  const Run* run;
  Curves curves;
};

/// The runs of one setting at one value of each tuned key.
struct Sample {
  std::vector<const Result*> all;
  std::vector<const Result*> complete;  // by seed

  bool is_whole() const { return complete.size() == all.size(); }

  template <class Read>
  auto each(const Read& read) const {
    std::vector<decltype(read(*complete.front()))> values;
    values.reserve(complete.size());
    for (const Result* result : complete) values.push_back(read(*result));
    return values;
  }
  std::vector<int64_t> seeds() const {
    return each([](const Result& result) { return result.run->facts.seed; });
  }
  std::vector<double> finals(std::string_view metric) const {
    return each([&](const Result& result) { return result.curves.final_value(metric); });
  }
  int64_t count(Status status) const {
    return std::ranges::count(all, status,
                              [](const Result* one) { return one->run->record.status; });
  }
};

Json figures_of(const Sample& sample, std::string_view metric) {
  const auto finals = sample.finals(metric);
  return {{"completed", sample.count(Status::kComplete)},
          {"diverged", sample.count(Status::kDiverged)},
          {"failed", sample.count(Status::kFailed)},
          {"unfinished", sample.count(Status::kUnfinished)},
          {"mean", mean_of(finals)},
          {"std", deviation_of(finals)}};
}

Json whole_number(double value) {
  return std::isfinite(value) ? Json(std::llround(value)) : Json();
}

/// "lowest" or "highest" if the best may lie beyond that end of the axis, and otherwise null.
const char* edge_of(const Axis& axis, const Choice& best) {
  // No key that is worth tuning goes below 0.
  if (!best.number || best.number == 0) return nullptr;
  const auto any = [&](auto order) {
    return std::ranges::any_of(axis, [&](const Choice& other) {
      return other.number && order(*other.number, *best.number);
    });
  };
  const bool has_lower = any(std::less());
  if (has_lower == any(std::greater())) return nullptr;
  return has_lower ? "highest" : "lowest";
}

class Summarizer {
 public:
  Summarizer(const Grid& grid, const std::vector<Run>& runs, const Yardstick& yardstick)
      : grid_(&grid),
        yardstick_(&yardstick),
        metric_(yardstick.metric()),
        warnings_(yardstick.warnings()),
        samples_(grid.settings.size(), std::vector<Sample>(grid.trials.size())) {
    results_.reserve(runs.size());
    for (const Run& run : runs) {
      results_.push_back({&run, Curves(run.folder, run.facts.steps)});
      const Result* result = &results_.back();
      Sample& sample = samples_[run.cell.setting][run.cell.trial];
      sample.all.push_back(result);
      if (run.record.status != Status::kComplete) continue;
      const auto seed_of = [](const Result* one) { return one->run->facts.seed; };
      sample.complete.insert(std::ranges::upper_bound(sample.complete, run.facts.seed, {}, seed_of),
                             result);
    }
    for (const auto& trials : samples_) best_.push_back(best_among(trials));
    target_ = mean_of(chosen(grid.baseline).finals(metric_));
  }

  Json whole() {
    Json settings = Json::array();
    for (size_t index = 0; index < samples_.size(); ++index) settings.push_back(setting(index));
    Json runs = Json::array();
    for (const Result& result : results_) runs.push_back(run(result));
    warn_of_conditions();
    const auto is_over = [](const Result& result) {
      return result.run->record.status != Status::kUnfinished;
    };
    return {{"format_version", kSummaryFormat},
            {"complete", std::ranges::all_of(results_, is_over)},
            {"metric", metric_},
            {"confidence", kConfidence},
            {"baseline", grid_->settings[grid_->baseline].name},
            {"baseline_loss", target_},
            {"settings", settings},
            {"runs", runs},
            {"warnings", warnings_}};
  }

 private:
  const Sample& chosen(size_t setting) const { return samples_[setting][best_[setting]]; }

  /// A value at which a seed was lost never wins by the mean of the others.
  size_t best_among(const std::vector<Sample>& trials) const {
    const auto rank = [&](const Sample& sample) {
      const double mean = mean_of(sample.finals(metric_));
      return std::pair(-std::ssize(sample.complete), std::isnan(mean) ? HUGE_VAL : mean);
    };
    return std::ranges::min_element(trials, {}, rank) - trials.begin();
  }

  Json setting(size_t index) {
    const Setting& own = grid_->settings[index];
    const Sample& sample = chosen(index);
    Json tuned = values_of(grid_->trials[best_[index]]);
    if (sample.complete.empty()) {
      for (Json& value : tuned) value = nullptr;
    }
    Json fields{{"name", own.name},
                {"arm", own.arm.empty() ? Json() : Json(own.arm)},
                {"values", values_of(own.choices)},
                {"tuned", tuned},
                {"baseline", index == grid_->baseline},
                {"seeds", sample.seeds()}};
    fields.update(figures_of(sample, metric_));
    for (const auto metric : {kValidLoss, kBitsPerByte}) {
      fields[fmt::format("{}_mean", metric)] = mean_of(sample.finals(metric));
      fields[fmt::format("{}_std", metric)] = deviation_of(sample.finals(metric));
    }
    fields.update(comparison(index));
    fields.update(costs(index));
    fields.update(tuning(index));
    if (sample.complete.size() > 1 && deviation_of(sample.finals(metric_)) == 0) {
      warnings_.push_back(fmt::format(
          "every seed of {} gives the same loss, so they say nothing of the noise", own.name));
    }
    return fields;
  }

  Json comparison(size_t index) const {
    const Sample& sample = chosen(index);
    const Sample& baseline = chosen(grid_->baseline);
    const auto values = sample.finals(metric_);
    const bool compares = yardstick_->compares(index);
    // A seed decides the order of the data, and the weights that two settings have in common.
    const bool is_paired = sample.seeds() == baseline.seeds();
    std::optional<Interval> interval;
    if (compares && index != grid_->baseline) {
      interval = (is_paired ? paired_interval : welch_interval)(values, baseline.finals(metric_));
    }
    const auto verdict = [&] {
      if (values.empty()) return "no result";
      if (index == grid_->baseline) return "baseline";
      if (!compares) return "not comparable";
      if (!sample.is_whole() || !baseline.is_whole()) return "incomplete";
      if (!interval) return "too few seeds";
      return interval->high < 0 ? "better" : interval->low > 0 ? "worse" : "unclear";
    };
    const Interval shown = interval.value_or(Interval{kNoFigure, kNoFigure, kNoFigure});
    return {{"difference", compares ? mean_of(values) - target_ : kNoFigure},
            {"ci_low", shown.low},
            {"ci_high", shown.high},
            {"p_value", shown.p_value},
            {"test", interval ? Json(is_paired ? "paired" : "welch") : Json()},
            {"verdict", verdict()}};
  }

  Json costs(size_t index) {
    const Sample& sample = chosen(index);
    const Curve curve =
        mean_curve(sample.each([&](const Result& result) { return &result.curves.of(metric_); }));
    const bool has_target = yardstick_->compares(index) && !std::isnan(target_) && !curve.empty();
    const auto reached = has_target ? first_reaching(curve, target_) : std::nullopt;
    if (reached && index != grid_->baseline && curve.front().value < target_ &&
        curve.front().step > 0 && metric_ != kTrainingLoss) {
      warnings_.push_back(fmt::format(
          "{} is below the baseline's loss at its first validation, so its tokens and time to that "
          "loss are upper bounds; to measure them, lower eval.every and add --restart",
          grid_->settings[index].name));
    }
    const Point end = curve.empty() ? Point() : curve.back();
    return {{"reached_baseline", has_target ? Json(reached.has_value()) : Json()},
            {"tokens_to_baseline", whole_number(reached.value_or(Point()).tokens)},
            {"seconds_to_baseline", reached.value_or(Point()).seconds},
            {"tokens", whole_number(end.tokens)},
            {"seconds", end.seconds},
            {"parameters", sample.all.front()->run->facts.parameters}};
  }

  Json tuning(size_t index) {
    Json trials = Json::array();
    bool is_settled = !chosen(index).complete.empty();
    for (size_t trial = 0; trial < grid_->trials.size() && !grid_->tuned.empty(); ++trial) {
      const Sample& sample = samples_[index][trial];
      trials.push_back({{"values", values_of(grid_->trials[trial])},
                        {"best", trial == best_[index] && !sample.complete.empty()}});
      trials.back().update(figures_of(sample, metric_));
      is_settled = is_settled && sample.count(Status::kUnfinished) == 0;
    }
    bool at_edge = false;
    for (size_t key = 0; key < grid_->tuned.size() && is_settled; ++key) {
      const Choice& best = grid_->trials[best_[index]][key];
      const char* edge = edge_of(grid_->tuned[key], best);
      if (edge == nullptr) continue;
      at_edge = true;
      warnings_.push_back(
          fmt::format("the best {} of {} is {}, the {} of the grid; a better one may lie beyond "
                      "that edge, so add values to --tune",
                      best.key, grid_->settings[index].name, best.shown(), edge));
    }
    return {{"at_edge", at_edge}, {"tuning", trials}};
  }

  Json run(const Result& result) {
    const auto& [cell, facts, folder, record] = *result.run;
    const auto status = config::spelling(record.status);
    if (!record.error.empty()) {
      warnings_.push_back(fmt::format("{} {}, and is in no mean: {}", folder.filename().string(),
                                      status, record.error));
    }
    const Point& reached = result.curves.reached();
    Json fields{{"folder", folder.filename().string()},
                {"setting", grid_->settings[cell.setting].name},
                {"values", values_of(cell.choices)},
                {"seed", facts.seed},
                {"chosen", cell.trial == best_[cell.setting]},
                {"status", status},
                {"error", record.error.empty() ? Json() : Json(record.error)},
                {"step", reached.step},
                {"tokens", whole_number(reached.tokens)},
                {"seconds", reached.seconds}};
    for (const auto metric : {kValidLoss, kBitsPerByte, kTrainingLoss})
      fields[std::string(metric)] = result.curves.final_value(metric);
    return fields;
  }

  void warn_of_conditions() {
    Record all;
    for (const Result& result : results_) {
      const Record& record = result.run->record;
      all.builds.insert(record.builds.begin(), record.builds.end());
      all.jobs.insert(record.jobs.begin(), record.jobs.end());
    }
    if (all.builds.size() > 1) {
      warnings_.emplace_back(
          "the runs were made by different builds of the program; if the change touches training, "
          "make them all again with --restart");
    }
    if (all.jobs.size() > 1) {
      warnings_.emplace_back(
          "the runs were made with different --jobs, which shows in their seconds");
    }
    if (samples_.size() > 1 && samples_.front().front().all.size() == 1) {
      warnings_.emplace_back(
          "one seed cannot tell a difference from noise; run the command again with --vary "
          "seed=0,1,2");
    }
  }

  const Grid* grid_;
  const Yardstick* yardstick_;
  std::string_view metric_;
  std::vector<std::string> warnings_;
  std::vector<Result> results_;
  std::vector<std::vector<Sample>> samples_;  // by setting and trial
  std::vector<size_t> best_;                  // each setting's trial
  double target_;
};

}  // namespace

Json summarize(const Grid& grid, const std::vector<Run>& runs, const Yardstick& yardstick) {
  // Writing it turns each figure that is not finite into null.
  return Json::parse(json_line(Summarizer(grid, runs, yardstick).whole()));
}

}  // namespace ingot::sweep
