#pragma once

#include <memory>

#include "text/tokenizer.h"
#include "text/tokenizer_files.h"

namespace ingot::text {

/// The tokenizer that a tokenizer.json describes: added tokens, normalizer, pre-tokenizer, model.
/// Its post-processor, truncation and padding play no part in encoding a document.
std::shared_ptr<const Tokenizer> make_pipeline(TokenizerFiles files);

}  // namespace ingot::text
