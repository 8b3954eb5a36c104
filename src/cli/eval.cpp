#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "data/documents.h"
#include "infer/evaluate.h"
#include "infer/trained_model.h"

namespace ingot::cli {
namespace {

constexpr int64_t kLongestDefaultWindow = 4096;

struct EvalConfig {
  infer::InferenceConfig inference;
  std::string text_field = data::DataConfig().text_field;
  infer::ScoringConfig scoring;

  void describe(config::Keys& key) {
    inference.describe(key);
    key("data.text_field", text_field, data::kTextFieldHelp);
    key.section("eval", scoring);
  }
};

infer::Score score_texts(const infer::TrainedModel& model, const std::vector<fs::path>& files,
                         const EvalConfig& config) {
  config.scoring.warn_of_idle_keys(/*scores_text=*/true);
  infer::TextWindows windows(model.tokenizer(), config.scoring);
  for (const auto& file : files) {
    data::for_each_document(file, config.text_field,
                            [&](std::string_view text) { return windows.add(text); });
  }
  if (windows.tokens() == 0) {
    throw InputError({.place = data::name_files(files),
                      .cause = "there is no text to score: every document is empty",
                      .fix = "check the file and data.text_field"});
  }
  Progress progress("token", windows.tokens());
  const auto score =
      windows.score(*model.load(), [&](int64_t done) { progress.update(done, "scoring"); });
  if (score.long_documents > 0) {
    console::note(fmt::format("{} of {} documents did not fit one window of {} tokens.",
                              score.long_documents, score.documents,
                              config.scoring.seq_len.value()));
  }
  return score;
}

infer::Score score_token_files(const infer::TrainedModel& model, const std::vector<fs::path>& files,
                               const infer::ScoringConfig& config) {
  config.warn_of_idle_keys(/*scores_text=*/false);
  const auto rows = data::open_token_rows(files, config.seq_len.value(), model.shape().vocab);
  Progress progress("row", infer::rows_to_score(*rows, config));
  return infer::score_rows(*model.load(), *rows, config,
                           [&](int64_t done) { progress.update(done, "scoring"); });
}

class Eval final : public Command {
 public:
  std::string summary() const override {
    return "Score a model on text or token files; prints JSON.";
  }
  config::Keys keys() override { return config::Keys::of(config_); }

  std::vector<Option> options() override {
    return {{"MODEL", "A model folder, or a finished run.", &model_},
            {"--data", "A file, folder or glob to score. May be repeated.", &data_, "FILE"}};
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (data_.empty()) {
      throw InputError(
          {.place = "ingot eval", .cause = "there is nothing to score", .fix = "add --data FILE"});
    }
    const auto files = data::list_files({{data_.begin(), data_.end()}}, "--data");
    const infer::TrainedModel model(model_.value(), config_.inference);
    auto& window = config_.scoring.seq_len;
    window = window.value_or(std::min(kLongestDefaultWindow, model.shape().context));
    const auto score = data::is_token_file(files.front())
                           ? score_token_files(model, files, config_.scoring)
                           : score_texts(model, files, config_);
    if (!std::isfinite(score.nll))
      throw std::runtime_error("the loss is not finite, so the weights are broken");
    console::print(json_line({
        {"loss", score.loss()},
        {"perplexity", std::exp(score.loss())},
        {"bits_per_byte", score.bits_per_byte()},
        {"nll_per_document", score.nll_per_document()},
        {"tokens", score.tokens},
        {"documents", score.documents > 0 ? Json(score.documents) : Json()},
    }));
    return kDone;
  }

 private:
  std::optional<std::string> model_;
  std::vector<std::string> data_;
  EvalConfig config_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<Eval>(); }

}  // namespace ingot::cli
