#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "infer/sampler.h"
#include "model/decoder.h"
#include "text/chat.h"
#include "text/tokenizer.h"

namespace ingot::infer {

struct Generation {
  int64_t max_tokens = 256;
  Sampling sampling;
  uint64_t seed = 0;
  std::vector<text::TokenId> end_ids;  // besides the tokenizer's EOS
};

/// Continues `prompt`, and hands the text to `emit` as it comes, until an end token or max_tokens.
/// A prompt longer than the model's context keeps its end. When the context fills up, the model
/// reads its latter half afresh and goes on. Ids that have no token are never produced.
void generate(const model::Decoder& model, const text::Tokenizer& tokenizer,
              std::string_view prompt, const Generation& options,
              const std::function<void(std::string_view)>& emit);

/// The same for the assistant's next turn after `messages`, which also ends at the format's
/// end-of-turn marker. The oldest exchanges are left out if the context has no room for them.
/// Throws text::ChatError.
void generate_answer(const model::Decoder& model, const text::Tokenizer& tokenizer,
                     const text::ChatFormat& format, Json messages, Generation options,
                     const std::function<void(std::string_view)>& emit);

}  // namespace ingot::infer
