#include "infer/generate.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/random.h"
#include "infer/text_stream.h"

namespace ingot::infer {
namespace {

/// Bounds the scores that cached attention holds at once.
constexpr int64_t kPromptChunk = 256;

/// The ids that transformers would give the model. An empty prompt is a token that starts a text.
std::vector<text::TokenId> opening(const text::Tokenizer& tokenizer, std::string_view prompt) {
  std::vector<text::TokenId> ids;
  tokenizer.encode(prompt, ids);
  const auto start = tokenizer.start();
  if (start && (ids.empty() || (tokenizer.adds_bos() && ids.front() != start)))
    ids.insert(ids.begin(), *start);
  if (ids.empty()) {
    throw InputError({.place = "--prompt",
                      .cause = "it is empty, and the tokenizer has no token to start a text",
                      .fix = "give some text"});
  }
  return ids;
}

/// Reads the ids that `cache` has not seen, and returns the next token's logits on the CPU.
at::Tensor catch_up(const model::Decoder& model, std::span<const text::TokenId> ids,
                    model::KvCache& cache) {
  at::Tensor logits;
  while (cache.length < std::ssize(ids)) {
    const int64_t count = std::min(kPromptChunk, std::ssize(ids) - cache.length);
    logits = model.next_logits(ids.subspan(cache.length, count), cache);
  }
  return logits.cpu();
}

}  // namespace

void generate(const model::Decoder& model, const text::Tokenizer& tokenizer,
              std::string_view prompt, const Generation& options,
              const std::function<void(std::string_view)>& emit) {
  std::vector<text::TokenId> spare;
  for (text::TokenId id = 0; id < model.shape().vocab; ++id) {
    if (tokenizer.bytes_of(id).empty() && id != tokenizer.eos()) spare.push_back(id);
  }
  const int64_t context = model.shape().context;
  const Random random(options.seed, "sample");
  auto ids = opening(tokenizer, prompt);
  model::KvCache cache;
  TextStream text;
  for (int64_t count = 0; count < options.max_tokens; ++count) {
    if (std::ssize(ids) > context) {
      ids.erase(ids.begin(), ids.end() - (count == 0 ? context : (context + 1) / 2));
      cache = {};
    }
    const auto row = catch_up(model, ids, cache);
    const std::span logits(row.mutable_data_ptr<float>(), row.numel());
    for (const auto id : spare) logits[id] = -std::numeric_limits<float>::infinity();
    const text::TokenId id = sample(logits, options.sampling, random.uniform(count));
    if (id == tokenizer.eos() || std::ranges::count(options.end_ids, id) > 0) break;
    ids.push_back(id);
    emit(text.push(tokenizer.bytes_of(id)));
  }
  emit(text.finish());
}

}  // namespace ingot::infer
