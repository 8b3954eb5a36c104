#pragma once

#include <memory>

#include "model/decoder.h"
#include "model/folder.h"
#include "model/recurrence.h"
#include "model/vocabulary.h"

namespace ingot::infer {

/// The keys of a command that uses a saved model.
struct InferenceConfig {
  int64_t seed = 0;
  ops::RuntimeConfig runtime;
  model::TokenizerConfig text;
  model::RecurrenceUse recurrence;
  model::ScoreKeys scores;  // only declared: what is given goes over the model's own values

  void describe(config::Keys& key);
};

/// A model folder, checked. Its weights are downloaded and loaded only on demand, once all input is
/// known to be good.
class TrainedModel {
 public:
  /// `given` is what `config` was read from.
  TrainedModel(const fs::path& path, InferenceConfig config, const config::Value& given = {});

  bool has_tokenizer() const { return tokenizer_ != nullptr; }
  const model::ModelFolder& folder() const { return folder_; }
  const model::Shape& shape() const { return shape_; }
  /// An InputError if there is none.
  const text::Tokenizer& tokenizer() const { return *shared_tokenizer(); }
  const std::shared_ptr<const text::Tokenizer>& shared_tokenizer() const;

  /// The iterations that were asked of a recurrent model. `load` gives it the last.
  const model::Depths& depths() const { return depths_; }

  std::unique_ptr<const model::Decoder> load() const;

 private:
  model::ModelFolder folder_;
  model::Shape shape_;
  model::Depths depths_{{1}};
  uint64_t seed_;
  ops::Runtime runtime_;
  std::shared_ptr<const text::Tokenizer> tokenizer_;
};

}  // namespace ingot::infer
