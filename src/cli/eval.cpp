#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/console.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "data/catalog.h"
#include "data/idle_keys.h"
#include "infer/trained_model.h"
#include "tasks/suite.h"
#include "train/export.h"
#include "train/validation.h"

namespace ingot::cli {
namespace {

constexpr int64_t kLongestDefaultWindow = 4096;

struct EvalConfig {
  infer::InferenceConfig inference;
  data::DataConfig data;
  infer::ScoringConfig scoring;
  tasks::NamedTasks tasks;

  void describe(config::Keys& key) {
    inference.describe(key);
    data.describe_files(key, "data.");
    data.describe_loss(key, "data.");
    data.describe_rows(key, "data.");
    key.section("eval", scoring);
    key.section("eval", tasks);
  }
};

void require_finite_loss(double loss) {
  if (!std::isfinite(loss))
    throw std::runtime_error("the loss is not finite, so the weights are broken");
}

/// The files of --data, ready to be scored.
class ScoredData {
 public:
  ScoredData(const infer::TrainedModel& model, const data::Catalog& catalog,
             const infer::ScoringConfig& config)
      : tokenizer_(catalog.holds_text() || model.has_tokenizer() ? model.shared_tokenizer()
                                                                 : nullptr),
        dataset_(catalog, tokenizer_, model.shape().vocab),
        set_(dataset_, tokenizer_.get(), config),
        window_(config.seq_len.value()) {}

  const data::Dataset& dataset() const { return dataset_; }

  Json score(const model::Decoder& model) {
    Progress progress("token", set_.tokens());
    const auto score = set_.score(model, [&](int64_t done) { progress.update(done, "scoring"); });
    if (score.tokens == 0) {
      throw InputError({.place = "--data",
                        .cause = "no token of this data is a target",
                        .fix = "check the files, data.ignore_targets and eval.max_words"});
    }
    if (score.long_documents > 0 && !std::exchange(scored_before_, true)) {
      console::note(fmt::format("{} of {} documents did not fit one window of {} tokens.",
                                score.long_documents, score.documents, window_));
    }
    require_finite_loss(score.nll);
    return {
        {"loss", score.loss()},
        {"perplexity", std::exp(score.loss())},
        {"bits_per_byte", score.bits_per_byte()},
        {"nll_per_document", score.nll_per_document()},
        {"tokens", score.tokens},
        {"documents", score.documents > 0 ? Json(score.documents) : Json()},
    };
  }

 private:
  std::shared_ptr<const text::Tokenizer> tokenizer_;
  data::Dataset dataset_;
  train::ValidationSet set_;
  int64_t window_;
  bool scored_before_ = false;
};

tasks::SuiteScore score_tasks(const tasks::Suite& suite, const model::Decoder& model,
                              bool details) {
  Progress progress("token", suite.tokens());
  const auto report = [&](int64_t done, const std::string& task) { progress.update(done, task); };
  auto score = suite.score(model, {.details = details, .report = report});
  for (const Json& figures : score.figures) require_finite_loss(figures.value("answer_loss", 0.0));
  return score;
}

/// Refuses what would only fail once all is scored, and a slip that would replace some input.
void check_details_file(const fs::path& path) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError({.place = "--details",
                      .cause = fmt::format("{} {}", path.string(), cause),
                      .fix = "name a new file in a folder that you can write to"});
  };
  if (path.empty() || ::access(absolute_path(path).parent_path().c_str(), W_OK | X_OK) != 0)
    refuse("cannot be written");
  if (!fs::exists(path)) return;
  if (!fs::is_regular_file(path)) refuse("is not a plain file");
  if (fs::file_size(path) > 0 && !MappedFile(path).bytes().starts_with(R"({"task":)"))
    refuse("holds something other than details");
}

class Eval final : public Command {
 public:
  std::string summary() const override {
    return "Score a model on text, chats, token files or tasks; prints JSON.";
  }
  config::Keys keys() override { return config::Keys::of(config_); }

  std::vector<Option> options() override {
    return {{"MODEL", "A model folder, a finished run, a checkpoint, or a hub id.", &model_},
            {"--data", "A file, folder, glob or URL to score. May be repeated.", &data_, "FILE"},
            {"--task", "HellaSwag, GSM8K or multiple-choice items. May be repeated.", &tasks_,
             "NAME=FILE"},
            {"--details", "Write the model's answer to each item there, as JSON Lines.", &details_,
             "FILE"}};
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    config_.tasks.add_flags(tasks_);
    const bool has_tasks = !config_.tasks.by_name.empty();
    check_options(has_tasks);
    if (!data_.empty()) {
      config_.data.valid = {.kind = data::Validation::Kind::kPaths,
                            .paths = data::Sources::of(data_)};
    }
    const data::Catalog catalog(config_.data);
    const train::ModelPath path(model_.value());
    const infer::TrainedModel model(path.path(), config_.inference, settings.root());
    auto& window = config_.scoring.seq_len;
    window = window.value_or(std::min(kLongestDefaultWindow, model.shape().context));
    train::check_window_fits(model.shape(), *window);

    std::optional<ScoredData> data;
    if (data_.empty()) {
      config_.scoring.warn_of_idle_keys(/*scores_text=*/false, /*scores_rows=*/false);
    } else {
      data.emplace(model, catalog, config_.scoring);
    }
    const tasks::Suite suite(config_.tasks,
                             {.tokenizer = has_tasks ? model.shared_tokenizer() : nullptr,
                              .window = *window,
                              .data = config_.data,
                              .end_ids = model.folder().end_ids()});
    data::warn_of_idle_keys(config_.data,
                            data ? data->dataset().uses() : std::vector<data::SourceUse>(),
                            suite.asks_in_chats());
    for (const auto& line : suite.summary()) console::note(line);

    const auto decoder = model.load();
    tasks::SuiteScore score;
    console::print(json_line(train::score_at_depths(*decoder, model.depths(), [&] {
      if (model.depths().listed) console::note(fmt::format("recurrence {}", decoder->iterations));
      Json figures = data ? data->score(*decoder) : Json::object();
      if (has_tasks) {
        score = score_tasks(suite, *decoder, details_.has_value());
        figures["tasks"] = score.figures;
      }
      return figures;
    })));
    if (details_) write_file_atomically(*details_, score.details);
    return kDone;
  }

 private:
  void check_options(bool has_tasks) const {
    if (data_.empty() && !has_tasks) {
      throw InputError({.place = "ingot eval",
                        .cause = "there is nothing to score",
                        .fix = "add --data FILE or --task NAME=FILE"});
    }
    if (!details_) return;
    if (!has_tasks) {
      throw InputError({.place = "--details",
                        .cause = "it lists the items of tasks, and there are none",
                        .fix = "add --task NAME=FILE"});
    }
    check_details_file(*details_);
  }

  std::optional<std::string> model_;
  std::vector<std::string> data_;
  std::vector<std::string> tasks_;
  std::optional<std::string> details_;
  EvalConfig config_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<Eval>(); }

}  // namespace ingot::cli
