#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/random.h"
#include "data/chat_style.h"
#include "data/context.h"
#include "data/rows.h"

namespace ingot::data {

/// How a source is cut into rows.
struct Cut {
  int64_t seq_len = 0;
  std::optional<Random> order;  // without one, rows come as they lie in the files
  int64_t pool_rows = 1;        // about how many rows a pool of streamed data has
};

/// Rows that were shuffled and packed together. An epoch is one pool, or for a stream many.
struct Pool {
  std::shared_ptr<const Rows> rows;  // may be none
  Cursor start;                      // from which it is the first pool
  Tally tally;
};

using PoolVisitor = std::function<bool(Pool)>;

/// One body of data. Its pools are a pure function of its files, the keys, the cut and the epoch.
/// Safe to share between threads.
class Source {
 public:
  enum class Kind { kText, kChats, kPreparedText, kPreparedChats, kTokenizedRows, kTokenFiles };

  struct Facts {
    Kind kind = Kind::kText;
    std::string name;         // of its files
    std::string fingerprint;  // changes when its tokens do, as far as that can be told quickly
    int64_t tokens = 0;
    bool exact = true;        // else `tokens` is an estimate from the start of the files
    bool streams = false;     // its epochs have many pools
    bool pads = false;        // its rows hold whole documents and padding
    int64_t longest_run = 0;  // the most tokens that one row could span
    std::optional<int64_t> largest_id;
    int64_t usual_seq_len = 0;  // if it pads: a length that cuts few of its documents
    std::optional<ChatStyle> chat;
    bool counts_all = false;                  // no token is marked as not being a target
    std::vector<text::TokenId> chat_markers;  // the added tokens that its chats use
  };

  /// One epoch at a row length. Of a stream, the rows are an estimate and the tally is a sample's.
  struct Census {
    int64_t rows = 0;
    Tally tally;
  };

  virtual ~Source() = default;

  const Facts& facts() const { return facts_; }
  virtual Census census(int64_t seq_len) const = 0;

  /// Visits the pools of an epoch from a cursor on, for as long as `visit` says so.
  virtual void for_each_pool(const Cut& cut, int64_t epoch, const Cursor& from,
                             const PoolVisitor& visit, const std::stop_token& stop) const = 0;

  /// The InputError for data that fills no row. `purpose` is such as "to train on".
  [[noreturn]] void refuse_too_little(int64_t seq_len, std::string_view purpose,
                                      std::string key) const;

 protected:
  Facts facts_;
};

/// The ids that data.ignore_targets names, and under data.attend=document the separator if
/// `separates`. One that cannot be told is an InputError. The length is left unset.
RowFormat row_format(const Context& context, bool separates);

}  // namespace ingot::data
