#pragma once

#include <memory>

#include "adapt/swap_config.h"
#include "model/folder.h"
#include "text/tokenizer.h"

namespace ingot::adapt {

/// `copied`, `combined` and `drawn` add up to `tokens`; the other rows are padding.
struct SwapCounts {
  int64_t tokens = 0;
  int64_t vocab_size = 0;
  int64_t copied = 0;
  int64_t combined = 0;
  int64_t drawn = 0;
};

/// Fills `out` with `folder`'s model for the tokenizer `target`. It goes by the files alone, so it
/// serves any family, and holds one old matrix in memory at a time. Weights that `folder` has not
/// fetched are fetched last.
SwapCounts swap_tokenizer(model::ModelFolder folder, const text::Tokenizer& source,
                          const std::shared_ptr<const text::Tokenizer>& target,
                          const SwapConfig& config, const fs::path& out);

}  // namespace ingot::adapt
