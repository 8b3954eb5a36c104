#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "base/error.h"
#include "base/progress.h"
#include "cli/command.h"
#include "data/catalog.h"
#include "infer/trained_model.h"
#include "train/export.h"
#include "train/validation.h"

namespace ingot::cli {
namespace {

constexpr int64_t kLongestDefaultWindow = 4096;

struct EvalConfig {
  infer::InferenceConfig inference;
  data::DataConfig data;
  infer::ScoringConfig scoring;

  void describe(config::Keys& key) {
    inference.describe(key);
    data.describe_files(key, "data.");
    data.describe_loss(key, "data.");
    data.describe_rows(key, "data.");
    key.section("eval", scoring);
  }
};

infer::Score score_data(const infer::TrainedModel& model, const data::Catalog& catalog,
                        const infer::ScoringConfig& config) {
  const auto tokenizer =
      catalog.holds_text() || model.has_tokenizer() ? model.shared_tokenizer() : nullptr;
  const data::Dataset dataset(catalog, tokenizer, model.shape().vocab);
  const train::ValidationSet set(dataset, tokenizer.get(), config);
  Progress progress("token", set.tokens());
  const auto score =
      set.score(*model.load(), [&](int64_t done) { progress.update(done, "scoring"); });
  if (score.tokens == 0) {
    throw InputError({.place = "--data",
                      .cause = "no token of this data is a target",
                      .fix = "check the files, data.ignore_targets and eval.max_words"});
  }
  if (score.long_documents > 0) {
    console::note(fmt::format("{} of {} documents did not fit one window of {} tokens.",
                              score.long_documents, score.documents, config.seq_len.value()));
  }
  return score;
}

class Eval final : public Command {
 public:
  std::string summary() const override {
    return "Score a model on text, chats or token files; prints JSON.";
  }
  config::Keys keys() override { return config::Keys::of(config_); }

  std::vector<Option> options() override {
    return {{"MODEL", "A model folder, a finished run, a checkpoint, or a hub id.", &model_},
            {"--data", "A file, folder, glob or URL to score. May be repeated.", &data_, "FILE"}};
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (data_.empty()) {
      throw InputError(
          {.place = "ingot eval", .cause = "there is nothing to score", .fix = "add --data FILE"});
    }
    config_.data.valid = {.kind = data::Validation::Kind::kPaths,
                          .paths = data::Sources::of(data_)};
    const data::Catalog catalog(config_.data);
    const train::ModelPath path(model_.value());
    const infer::TrainedModel model(path.path(), config_.inference);
    auto& window = config_.scoring.seq_len;
    window = window.value_or(std::min(kLongestDefaultWindow, model.shape().context));
    const auto score = score_data(model, catalog, config_.scoring);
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
