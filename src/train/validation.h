#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/dataset.h"
#include "infer/evaluate.h"
#include "model/recurrence.h"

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

/// An InputError if the model has no positions for eval.seq_len.
void check_window_fits(const model::Shape& shape, int64_t window);

/// The figures that `score` gives at the last of a recurrent model's depths. If those are a list,
/// the figures of each are added as `by_recurrence`. The model is left at the last.
Json score_at_depths(const model::Decoder& model, const model::Depths& depths,
                     const std::function<Json()>& score);

}  // namespace ingot::train
