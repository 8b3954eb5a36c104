#include "data/pooler.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "data/packed_rows.h"
#include "data/text_rows.h"

namespace ingot::data {
namespace {

/// A pool's cursor is the tokens to skip, then the cursor of the window to skip them in.
Cursor pool_cursor(int64_t skipped, Cursor window) {
  window.insert(window.begin(), skipped);
  return window;
}

}  // namespace

Pooler::Pooler(const Encoder& encoder, const RowFormat& format, const Cut& cut, int64_t epoch)
    : encoder_(&encoder),
      source_(&encoder.source()),
      format_(format.at(cut.seq_len)),
      cut_(cut),
      epoch_(epoch) {}

bool Pooler::pads(const SourceReader& source) {
  return !source.is_running_text() || !source.context().config.pack;
}

Corpus Pooler::empty_corpus(const SourceReader& source) {
  if (source.origin()) return Corpus(source.origin()->vocab_size);
  if (source.content() == Content::kTokens) return Corpus(std::numeric_limits<int32_t>::max());
  return Corpus(source.context().tokenizer->size());
}

void Pooler::append_next(const SourceReader& source, const Block& block, Corpus& corpus) {
  // A row takes only the start of a document that has it to itself.
  const int64_t first = pads(source) && !block.opens ? block.ends.front() : 0;
  corpus.append(block, first, std::ssize(block.ids), /*joins=*/!block.opens && first == 0);
}

Pool Pooler::lay_out(std::shared_ptr<const Corpus> corpus, int64_t text_rows, Pool pool) const {
  const DataConfig& config = source_->context().config;
  auto order = cut_.order;
  for (const int64_t part : pool.start) {
    if (order) order = order->fork(part);
  }
  if (pads(*source_)) {
    if (order) order = order->fork(epoch_);
    pool.rows = make_packed_rows(std::move(corpus), format_, config.pack, order, pool.tally);
  } else {
    pool.rows = make_text_rows(std::move(corpus), text_rows, format_, config.attend, order, epoch_);
  }
  return pool;
}

Pool Pooler::whole(std::shared_ptr<const Corpus> corpus, const Tally& tally) const {
  const int64_t rows = rows_in(corpus->tokens(), cut_.seq_len);
  return lay_out(std::move(corpus), rows, {.tally = tally});
}

void Pooler::stream(const Span& span, const Cursor& from, const PoolVisitor& visit,
                    const std::stop_token& stop) const {
  const int64_t pool_tokens = cut_.pool_rows * cut_.seq_len;
  Corpus corpus = empty_corpus(*source_);
  Pool pool{.start = from};
  bool wanted = true;
  const auto finish_pool = [&](int64_t text_rows) {
    auto full = std::make_shared<Corpus>(std::exchange(corpus, empty_corpus(*source_)));
    return wanted = visit(lay_out(std::move(full), text_rows, std::exchange(pool, {})));
  };

  const auto add_documents = [&](const Encoded& window) {
    if (corpus.tokens() >= pool_tokens) {
      if (!finish_pool(0)) return false;
      pool.start = pool_cursor(0, window.cursor);
    }
    pool.tally += window.tally;
    append_next(*source_, window.block, corpus);
    return true;
  };

  // The window in which a pool starts was tallied by the pool before.
  std::optional<int64_t> skipped = from.empty() ? std::nullopt : std::optional(from.front());
  const auto add_text = [&](const Encoded& window) {
    const int64_t size = std::ssize(window.block.ids);
    if (!skipped) pool.tally += window.tally;
    int64_t first = std::min(std::exchange(skipped, std::nullopt).value_or(0), size);
    const bool joins = !cut_.order && !window.block.opens;
    while (corpus.tokens() + size - first > pool_tokens) {
      const int64_t last = first + pool_tokens - corpus.tokens();
      // In order, the last target is the next pool's first token. Shuffled, it is the ring's first.
      corpus.append(window.block, first, cut_.order ? last : last + 1, joins);
      if (!finish_pool(cut_.pool_rows)) return false;
      pool.start = pool_cursor(last, window.cursor);
      first = last;
    }
    corpus.append(window.block, first, size, joins);
    return true;
  };

  Walk walk{.span = span};
  if (cut_.order) walk.order = cut_.order->fork("windows").fork(epoch_);
  if (!from.empty()) walk.from.assign(from.begin() + 1, from.end());
  encoder_->for_each(
      walk, Encoder::Caching::kOn,
      [&](const Encoded& window) {
        return pads(*source_) ? add_documents(window) : add_text(window);
      },
      stop);
  if (wanted) finish_pool(rows_in(corpus.tokens(), cut_.seq_len));
}

}  // namespace ingot::data
