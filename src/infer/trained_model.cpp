#include "infer/trained_model.h"

#include "config/changes.h"

namespace ingot::infer {

void InferenceConfig::describe(config::Keys& key) {
  key("seed", seed, "Decides every random draw.").at_least(0);
  runtime.describe_machine(key);
  text.describe(key);
  runtime.describe_arithmetic(key);
  key.section("recurrence", recurrence);
  if (!scores.added.all.empty()) key.section("model", scores);
}

TrainedModel::TrainedModel(const fs::path& path, InferenceConfig config, const config::Value& given)
    : folder_(model::ModelFolder::with_weights_later(path)),
      seed_(config.seed),
      runtime_(config.runtime.start()) {
  if (folder_.hides_block()) folder_.fetch_weights();
  model::ModelConfig model = folder_.config();
  folder_.warn_of_options();
  model::RecurrenceUse& recurrence = config.recurrence;
  if (model.is_recurrent()) {
    if (recurrence.mean && recurrence.eval)
      config::warn_idle("recurrence.mean", "recurrence.eval is set");
    if (recurrence.state_std) model.loop.state_std = recurrence.state_std;
    recurrence.mean = recurrence.mean.value_or(model.loop.mean);
    depths_ = recurrence.eval_depths();
  } else {
    model::refuse_recurrence_keys(config::changed_keys(recurrence));
  }
  if (const config::Value* keys = given.find("model")) {
    const model::ScoreKeys saved = model.scores;
    config::Keys::of(model.scores).read(*keys, "model.");
    model.scores.warn_of_idle_keys(saved);
  }
  shape_ = model.settle();
  if (folder_.has_fetched_weights()) folder_.check_weights(model::Decoder::parameters(shape_));
  const bool named = config.text.tokenizer.has_value();
  tokenizer_ = config.text.load(&folder_);
  if (named) model::check_same_tokens(*tokenizer_, folder_);
  if (tokenizer_) model::check_fits(*tokenizer_, shape_.vocab);
}

const std::shared_ptr<const text::Tokenizer>& TrainedModel::shared_tokenizer() const {
  if (!tokenizer_) model::refuse_missing_tokenizer(folder_);
  return tokenizer_;
}

std::unique_ptr<const model::Decoder> TrainedModel::load() const {
  if (!folder_.has_fetched_weights()) {
    model::ModelFolder whole = folder_;
    whole.fetch_weights();
    whole.check_weights(model::Decoder::parameters(shape_));
  }
  auto decoder = std::make_unique<model::Decoder>(shape_, runtime_);
  folder_.load_weights(decoder->store());
  decoder->seed = seed_;
  decoder->iterations = depths_.values.back();
  return decoder;
}

}  // namespace ingot::infer
