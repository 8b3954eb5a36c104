#include "infer/trained_model.h"

namespace ingot::infer {

void InferenceConfig::describe(config::Keys& key) {
  key("seed", seed, "Decides every random draw.").at_least(0);
  runtime.describe_machine(key);
  text.describe(key);
  runtime.describe_arithmetic(key);
}

TrainedModel::TrainedModel(const fs::path& path, InferenceConfig config)
    : folder_(path), shape_(folder_.config().shape.settle()), runtime_(config.runtime.start()) {
  folder_.check_weights(model::Decoder::parameters(shape_));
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
  auto decoder = std::make_unique<model::Decoder>(shape_, runtime_);
  folder_.load_weights(decoder->store());
  return decoder;
}

}  // namespace ingot::infer
