#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "adapt/swap_config.h"
#include "adapt/words/lexicon.h"
#include "adapt/words/mixing.h"

// How the rows of a new vocabulary are made from those of the old one, in any matrix.
namespace ingot::adapt {

struct Row {
  Mix mix;         // of source ids; without any, the row is drawn
  size_t set = 0;  // from the rows of this one of the plan's sets
  bool is_copy = false;

  void copy(TokenId source) { *this = {.mix = {{source, 1}}, .is_copy = true}; }
};

struct RowPlan {
  std::vector<Row> rows;                   // by target id
  std::vector<std::vector<TokenId>> sets;  // of source ids; an empty one stands for fresh weights
};

/// What a method works from.
struct Swap {
  const SwapConfig& config;
  const Lexicon& source;
  const Lexicon& target;
  std::shared_ptr<const text::Tokenizer> target_tokenizer;
};

RowPlan plan_rows(const Swap& swap);

/// Each of these sets the rows that it can. At first all are drawn from the whole source.
void plan_focus(const Swap& swap, RowPlan& plan);
void plan_wechsel(const Swap& swap, RowPlan& plan);

}  // namespace ingot::adapt
