#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "infer/evaluate.h"

namespace ingot::train {

/// A dataset's validation texts and rows, ready to be scored.
class ValidationSet {
 public:
  ValidationSet() = default;
  ValidationSet(const data::Dataset& dataset, const text::Tokenizer* tokenizer,
                const infer::ScoringConfig& config);
  /// Instead, `count` random training rows, of each source its share, or all that it has. Drawing
  /// them changes nothing that training reads.
  ValidationSet(const data::Mixture& mixture, int64_t count, uint64_t seed);

  /// Those that scoring reads, padding included; 0 if there is nothing to score.
  int64_t tokens() const;
  /// A line for people.
  std::string summary() const;

  /// Only a set of nothing but text has figures per document and per byte. `report` hears of the
  /// tokens done so far.
  infer::Score score(const model::Decoder& model,
                     const std::function<void(int64_t)>& report = {}) const;

 private:
  struct FirstRows {
    std::shared_ptr<const data::Rows> rows;
    int64_t count;
  };

  std::string origin_;
  std::optional<infer::TextWindows> texts_;
  std::vector<FirstRows> rows_;
};

}  // namespace ingot::train
