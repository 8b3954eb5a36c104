#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/added_tokens.h"
#include "text/byte_level_files.h"
#include "text/regex.h"

namespace ingot::text {

/// Learns a byte-level BPE. The result depends only on how often each word occurs: not on the
/// order of the texts, their batches, or the threads.
class BpeTrainer {
 public:
  /// `special_tokens` follow kEndOfText, and take no part in any word. An unusable one, or a
  /// `size` with no room for them and the bytes, is an InputError.
  BpeTrainer(int64_t size, const std::vector<std::string>& special_tokens);
  BpeTrainer(const BpeTrainer&) = delete;
  BpeTrainer& operator=(const BpeTrainer&) = delete;

  /// The tokenizer with no merges yet, whose `next_cut` keeps words whole.
  TokenizerFiles untrained() const { return byte_level_files(bpe_); }

  /// Counts the words of texts that are valid UTF-8.
  void count(std::span<const std::string> texts, int threads);

  /// It has fewer than `size` tokens if every word becomes one token before that.
  TokenizerFiles learn() const;

 private:
  using Counts = std::unordered_map<std::string, int64_t>;

  void count(std::string_view text, Counts& counts) const;

  int64_t size_;
  ByteLevelBpe bpe_;
  Regex words_;
  std::vector<AddedToken> specials_;
  AddedTokens special_finder_;
  std::vector<Counts> counts_;  // per thread
};

}  // namespace ingot::text
