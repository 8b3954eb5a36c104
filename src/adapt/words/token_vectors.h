#pragma once

#include <memory>
#include <optional>

#include "adapt/words/cbow.h"
#include "data/data_config.h"
#include "hub/cache.h"
#include "text/tokenizer.h"

namespace ingot::adapt {

/// A .vec file of the tokens of `tokenizer`, trained on `corpus.train` unless that was done before
/// with the same text, tokenizer and settings. It lies in the cache, or at `keep_at`: a folder, or
/// a file that is new or was written here.
hub::Lease trained_token_vectors(const data::DataConfig& corpus,
                                 const std::shared_ptr<const text::Tokenizer>& tokenizer,
                                 const CbowSettings& settings,
                                 const std::optional<fs::path>& keep_at);

}  // namespace ingot::adapt
