#pragma once

#include <string>
#include <utility>
#include <vector>

#include "text/tokenizer_files.h"

namespace ingot::text {

inline constexpr std::string_view kEndOfText = "<|endoftext|>";

/// A byte-level BPE of ingot's own making. Its ids are the 256 bytes, the results of its merges,
/// kEndOfText (both BOS and EOS), and its other special tokens.
struct ByteLevelBpe {
  std::string word_pattern;                                 // "" takes a text as one word
  std::vector<std::pair<std::string, std::string>> merges;  // in plain bytes
  std::vector<std::string> special_tokens;
};

TokenizerFiles byte_level_files(const ByteLevelBpe& bpe);

}  // namespace ingot::text
