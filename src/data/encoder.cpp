#include "data/encoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/checksum.h"
#include "base/console.h"
#include "config/settings.h"
#include "data/threads.h"

namespace ingot::data {
namespace {

/// A window below this share of the usual size is quicker to tokenize than to cache.
constexpr int64_t kSmallWindowDivisor = 16;

using Marker = std::optional<text::TokenId>;

/// The ids before and after each document.
std::pair<Marker, Marker> choose_markers(Frame frame, const text::Tokenizer& tokenizer) {
  Marker before;
  if (frame == Frame::kBos) before = tokenizer.start();
  if (frame == Frame::kBoth && tokenizer.bos() != tokenizer.eos()) before = tokenizer.bos();
  const Marker after = frame == Frame::kBos ? std::nullopt : tokenizer.eos();
  if (before || after) return {before, after};
  constexpr std::string_view kFix = "name an eos_token in its tokenizer_config.json";
  if (frame != Frame::kBoth) {
    throw InputError({
        .key = "data.frame",
        .cause = "the tokenizer lacks the token that would mark each document",
        .fix = std::string(kFix),
    });
  }
  console::warn(fmt::format("the tokenizer has no token to mark where documents end; {}", kFix));
  return {};
}

std::string content_key(const Window& window) {
  std::string facts;
  for (const auto& item : window.items) {
    facts += fmt::format("{}{:d}{:d}", checksum(item.text), item.opens, item.closes);
  }
  return fmt::format("{} {} {}", checksum(facts), window.items.size(), window.bytes);
}

}  // namespace

Encoder::Encoder(std::shared_ptr<const SourceReader> source, Markers markers)
    : source_(std::move(source)), context_(&source_->context()) {
  const DataConfig& config = context_->config;
  const Content content = source_->content();
  if (content == Content::kChat) {
    chat_.emplace(context_->tokenizer, config.chat_template,
                  config::to_json(config.chat_variables.map));
    for (const auto& warning : chat_->warnings()) console::warn(warning);
  }
  if (content == Content::kText && markers == Markers::kFrame) {
    std::tie(before_, after_) = choose_markers(config.frame, *context_->tokenizer);
  }
  fingerprint_ = fmt::format(
      "block 1 {} {} {} {} {} {}",
      content == Content::kTokens ? "tokens" : context_->tokenizer->fingerprint(),
      chat_ ? chat_->fingerprint() : "", config.loss_on == LossOn::kAll, before_.value_or(-1),
      after_.value_or(-1), config.max_document_tokens.value_or(-1));
}

std::optional<ChatStyle> Encoder::chat_style() const {
  if (chat_) return ChatStyle{chat_->source_to_save(), chat_->end_of_turn()};
  return source_->origin() ? source_->origin()->chat : std::nullopt;
}

text::ChatTokens Encoder::encode_chat(const Item& item) const {
  const auto row = Json::parse(item.text);
  if (context_->config.loss_on == LossOn::kAssistant) return chat_->encode(row[0], row[1]);
  return {chat_->tokenize(row[0], row[1], /*add_generation_prompt=*/false)};
}

/// A chat that the template refuses gets no tokens; `encode` reports it, cached or not.
text::ChatTokens Encoder::encode_item(const Item& item) const {
  if (source_->content() == Content::kTokens) {
    if (source_->origin() && context_->config.loss_on == LossOn::kAll) return {item.ids};
    return {item.ids, item.counted};
  }
  if (chat_) {
    try {
      return item.text.empty() ? text::ChatTokens() : encode_chat(item);
    } catch (const text::ChatError&) {
      return {};
    }
  }
  std::vector<text::TokenId> ids;
  if (item.opens) {
    if (before_) ids.push_back(*before_);
    context_->tokenizer->encode(item.text, ids);
    if (item.closes && ids.size() == (before_ ? 1 : 0)) return {};
  } else {
    context_->tokenizer->encode_rest(item.text, ids);
  }
  if (item.closes && after_) ids.push_back(*after_);
  return {std::move(ids)};
}

Block Encoder::encode_block(const Window& window) const {
  Block block;
  if (window.items.empty()) return block;
  block.opens = window.items.front().opens;
  block.closes = window.items.back().closes;
  for (const auto& item : window.items) {
    auto [ids, counted] = encode_item(item);
    if (const auto limit = context_->config.max_document_tokens) {
      ids.resize(std::min<size_t>(ids.size(), item.opens ? *limit : 0));
      counted.resize(std::min(counted.size(), ids.size()));
    }
    block.add(ids, counted);
  }
  return block;
}

Block Encoder::cached_block(const Window& window) const {
  std::optional<Block> block;
  try {
    const auto entry =
        context_->cache.obtain(fingerprint_ + " " + content_key(window), [&](const fs::path& file) {
          block = encode_block(window);
          OutputFile(file).write(block->to_bytes());
        });
    if (!block) block = Block::from_bytes(MappedFile(*entry).bytes());
  } catch (const std::exception& error) {
    // If the fault is the window's and not the cache's, this throws it again.
    if (!block) block = encode_block(window);
    if (!cache_failed_.exchange(true)) {
      console::warn(fmt::format("going on without the token cache: {}", error.what()));
    }
  }
  return block ? std::move(*block) : encode_block(window);
}

Problem Encoder::refusal_of(const Item& chat) const {
  Problem problem{.place = SourceReader::File(*source_, chat.mark.file).place_of(chat.mark),
                  .cause = "the chat template renders nothing of this chat",
                  .fix =
                      "correct the row, choose another data.chat_template, or set "
                      "data.skip_bad_rows=true"};
  try {
    encode_chat(chat);
  } catch (const text::ChatError& error) {
    problem.cause = error.what();
  }
  return problem;
}

Encoded Encoder::encode(const Window& window, Caching caching) const {
  const bool caches = caching == Caching::kOn && source_->content() != Content::kTokens &&
                      window.bytes >= context_->config.window_bytes / kSmallWindowDivisor &&
                      !cache_failed_;
  Encoded result{.block = caches ? cached_block(window) : encode_block(window),
                 .tally = {.bad_rows = window.bad_rows},
                 .stored_end = window.stored_end};
  for (int64_t index = 0; index < std::ssize(window.items); ++index) {
    const Item& item = window.items[index];
    if (!item.opens) continue;
    if (result.block.ends[index] > result.block.start(index)) {
      ++result.tally.documents;
    } else if (chat_ && !item.text.empty()) {
      source_->report_bad_row([&] { return refusal_of(item); });
      ++result.tally.bad_rows;
    } else {
      ++result.tally.empty;
    }
  }
  return result;
}

void Encoder::for_each(const Walk& walk, Caching caching,
                       const std::function<bool(const Encoded&)>& visit,
                       const std::stop_token& stop) const {
  const int64_t window_bytes = context_->config.window_bytes;
  Workers<Encoded> workers(context_->threads);
  const auto read = [&](const auto& give, const std::stop_token& reader_stop) {
    const auto submit = [&](Window window, const Cursor& cursor) {
      const int64_t weight = std::max(window.bytes, window_bytes / kSmallWindowDivisor);
      auto task = [this, window = std::move(window), cursor, caching] {
        Encoded encoded = encode(window, caching);
        encoded.cursor = cursor;
        return encoded;
      };
      give(workers.submit(std::move(task)), weight);
      return true;
    };
    for_each_window(*source_, walk, submit, reader_stop);
  };
  Ahead<std::future<Encoded>> ahead(2 * window_bytes * context_->threads, read);
  while (auto encoded = ahead.next(stop)) {
    if (!visit(encoded->get())) return;
  }
}

}  // namespace ingot::data
