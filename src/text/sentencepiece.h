#pragma once

#include <memory>
#include <string>

#include "text/tokenizer_files.h"

namespace ingot::text {

/// Encodes with libsentencepiece. `files` has a SentencePiece model, and no definition yet.
std::shared_ptr<const Tokenizer> make_sentencepiece(TokenizerFiles files);

/// A tokenizer.json with the same vocabulary and, for nearly all texts, the same ids. It serves
/// for all but encoding, and for `transformers`, which cannot read every tokenizer.model alone.
/// libsentencepiece has accepted the model, and `files.config` names any BOS.
std::string stand_in_definition(const TokenizerFiles& files);

}  // namespace ingot::text
