#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "data/batch.h"
#include "text/tokenizer.h"

// A batch of one row, for `inspect`. The tokenizer may be null.
namespace ingot::data {

/// `input_ids`, `targets`, `positions`, `documents` and `text`. Padding is document -1.
Json describe_row(const Batch& row, const text::Tokenizer* tokenizer);

/// Neighbouring tokens that are all targets, or all not.
struct Stretch {
  std::string text;  // without a tokenizer, the ids
  bool is_target;
  bool opens_document;  // it sees nothing of the stretches before it
};

/// The inputs without padding, and then the last target if it counts.
std::vector<Stretch> stretches_of(const Batch& row, const text::Tokenizer* tokenizer);

}  // namespace ingot::data
