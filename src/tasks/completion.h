#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "infer/text_stream.h"
#include "tasks/task.h"

namespace ingot::tasks {

struct CompletionOptions {
  int64_t max_tokens = 0;
  int64_t window = 0;      // an answer also ends when it has filled this
  int64_t batch_size = 1;  // sequences of a rank that are under way at once
  /// Begins most prompts. The model reads it once.
  std::vector<text::TokenId> prefix;
  std::vector<text::TokenId> end_ids;  // besides the tokenizer's EOS
  infer::TextStream::Options text;
};

struct Completion {
  std::string text;
  bool stopped = false;  // by an end of its own, and not for its length
};

/// Continues each prompt with its likeliest tokens. Rank r takes prompts r, r + ranks and so on,
/// and has nothing for the others. A prompt is not empty, and fits the window.
std::vector<std::optional<Completion>> complete_greedily(
    const model::Decoder& model, const text::Tokenizer& tokenizer,
    std::span<const std::vector<text::TokenId>> prompts, const CompletionOptions& options,
    const ShareReport& report);

}  // namespace ingot::tasks
