#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "data/block.h"
#include "data/walk.h"
#include "text/chat.h"

namespace ingot::data {

/// A window as tokens.
struct Encoded {
  Block block;  // a document for each item, which is empty for an empty or skipped one
  Tally tally;
  Cursor cursor;           // from which it is the first window
  int64_t stored_end = 0;  // as in Window
};

/// Tokenizes the windows of one source. Safe to share between threads.
class Encoder {
 public:
  enum class Markers { kNone, kFrame };  // around each text: none, or those of data.frame
  enum class Caching { kOff, kOn };

  Encoder(std::shared_ptr<const SourceReader> source, Markers markers);

  const SourceReader& source() const { return *source_; }
  /// Set for chats, prepared or not.
  std::optional<ChatStyle> chat_style() const;

  /// The cache is keyed by the window's content and all that acts on it, so no entry can be stale.
  /// One that cannot be used draws a warning.
  Encoded encode(const Window& window, Caching caching) const;

  /// Reads ahead on one thread and tokenizes on the context's others. `visit` gets the windows in
  /// the walk's order, on the calling thread, and says whether to go on.
  void for_each(const Walk& walk, Caching caching, const std::function<bool(const Encoded&)>& visit,
                const std::stop_token& stop = {}) const;

 private:
  text::ChatTokens encode_chat(const Item& item) const;
  text::ChatTokens encode_item(const Item& item) const;
  Block encode_block(const Window& window) const;
  Block cached_block(const Window& window) const;
  Problem refusal_of(const Item& chat) const;

  std::shared_ptr<const SourceReader> source_;
  const Context* context_;
  std::optional<text::ChatFormat> chat_;
  std::optional<text::TokenId> before_;
  std::optional<text::TokenId> after_;
  std::string fingerprint_;  // changes whenever the same window could get other tokens
  mutable std::atomic<bool> cache_failed_ = false;
};

}  // namespace ingot::data
