#include "train/validation.h"

namespace ingot::train {

ValidationSet::ValidationSet(const data::Dataset& dataset, const text::Tokenizer* tokenizer,
                             const infer::ScoringConfig& config)
    : config_(config), rows_(dataset.valid_rows(config.seq_len.value())) {
  config.warn_of_idle_keys(/*scores_text=*/!dataset.valid_texts().empty());
  if (dataset.valid_texts().empty()) return;
  auto& windows = texts_.emplace(*tokenizer, config);
  for (const auto& text : dataset.valid_texts()) {
    if (!windows.add(text)) break;
  }
}

int64_t ValidationSet::tokens() const {
  if (texts_) return texts_->tokens();
  return rows_ ? infer::rows_to_score(*rows_, config_) * config_.seq_len.value() : 0;
}

infer::Score ValidationSet::score(const model::Decoder& model) const {
  return texts_ ? texts_->score(model) : infer::score_rows(model, *rows_, config_);
}

}  // namespace ingot::train
