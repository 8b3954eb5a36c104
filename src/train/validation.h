#pragma once

#include <memory>
#include <optional>

#include "data/dataset.h"
#include "infer/evaluate.h"

namespace ingot::train {

/// A run's held-out texts or token rows, ready to be scored.
class ValidationSet {
 public:
  ValidationSet() = default;
  ValidationSet(const data::Dataset& dataset, const text::Tokenizer* tokenizer,
                const infer::ScoringConfig& config);

  /// 0 if the run does not validate.
  int64_t tokens() const;
  infer::Score score(const model::Decoder& model) const;

 private:
  infer::ScoringConfig config_;
  std::optional<infer::TextWindows> texts_;
  std::unique_ptr<data::Rows> rows_;
};

}  // namespace ingot::train
