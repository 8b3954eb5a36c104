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

void continue_ids(const model::Decoder& model, const text::Tokenizer& tokenizer,
                  std::vector<text::TokenId> ids, const Generation& options, TextStream text,
                  const std::function<void(std::string_view)>& emit) {
  std::vector<text::TokenId> spare;
  for (text::TokenId id = 0; id < model.shape().vocab; ++id) {
    if (tokenizer.bytes_of(id).empty() && id != tokenizer.eos()) spare.push_back(id);
  }
  const int64_t context = model.shape().context;
  const Random random(options.seed, "sample");
  model::KvCache cache;
  for (int64_t count = 0; count < options.max_tokens && !text.ended(); ++count) {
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

}  // namespace

void generate(const model::Decoder& model, const text::Tokenizer& tokenizer,
              std::string_view prompt, const Generation& options,
              const std::function<void(std::string_view)>& emit) {
  const TextStream text({.drops_first_space = prompt.empty() && tokenizer.strips_first_space()});
  continue_ids(model, tokenizer, opening(tokenizer, prompt), options, text, emit);
}

void generate_answer(const model::Decoder& model, const text::Tokenizer& tokenizer,
                     const text::ChatFormat& format, Json messages, Generation options,
                     const std::function<void(std::string_view)>& emit) {
  const auto prompt = [&] {
    return format.tokenize(messages, nullptr, /*add_generation_prompt=*/true);
  };
  const int64_t context = model.shape().context;
  const int64_t room = context - std::min(options.max_tokens, context / 4);
  const int64_t first_turn = messages.front().at("role") == "system" ? 1 : 0;
  auto ids = prompt();
  while (std::ssize(ids) > room && std::ssize(messages) > first_turn + 2) {
    messages.erase(messages.begin() + first_turn, messages.begin() + first_turn + 2);
    ids = prompt();
  }
  if (ids.empty()) ids = opening(tokenizer, "");

  if (const auto id = format.end_of_turn()) options.end_ids.push_back(*id);
  const TextStream text({.drops_first_space = tokenizer.strips_first_space(),
                         .end = std::string(format.end_marker())});
  continue_ids(model, tokenizer, std::move(ids), options, text, emit);
}

}  // namespace ingot::infer
