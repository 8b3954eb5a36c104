#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/context.h"
#include "data/formats/records.h"
#include "data/input_file.h"
#include "data/shards.h"

// The files of a source as windows of items, in memory and not yet tokenized.
namespace ingot::data {

/// A point in the files of a source.
struct Mark {
  int64_t file = 0;
  int64_t window = 0;
  int64_t item = 0;
  int64_t offset = 0;  // in the units of Item::size

  auto operator<=>(const Mark&) const = default;
};

struct Span {
  Mark begin;
  Mark end;

  bool empty() const { return begin >= end; }
};

/// A document, or the part of one that lies in a window. An empty row is an item too.
struct Item {
  Mark mark;
  std::string text;  // for a chat, [messages, tools] as JSON
  std::vector<int32_t> ids;
  std::vector<uint8_t> counted;
  bool opens = true;
  bool closes = true;
  /// Bytes of text, or tokens of prepared text. What cannot be cut, such as a chat, counts 1.
  int64_t size = 0;
};

struct Window {
  std::vector<Item> items;
  int64_t bad_rows = 0;
  int64_t bytes = 0;       // of the items, in memory
  int64_t stored_end = 0;  // the stored bytes of all files, up to the end of this window
};

/// What the first file with any bytes holds.
Content content_of(std::span<const InputFile> files, const DataConfig& config);

/// The files of one source, which all hold the same kind of thing. Safe to share between threads.
class SourceReader {
 public:
  /// One of the files, open. One thread uses it at a time.
  class File {
   public:
    File(const SourceReader& source, int64_t index, const std::stop_token& stop = {});

    /// Empty if only rising order is quick.
    std::optional<int64_t> windows() const { return records_->windows(); }
    /// What the window has of `span`; empty past the last window.
    std::optional<Window> read(int64_t window, const Span& span);
    /// Says that a window will be read soon.
    void expect(int64_t window) { records_->expect(window); }
    /// "file:line".
    std::string place_of(const Mark& mark);

   private:
    void check(const Record& record) const;

    const SourceReader* source_;
    int64_t index_;
    hub::Lease lease_;
    std::unique_ptr<RecordFile> records_;
  };

  SourceReader(std::vector<InputFile> files, Context context);

  const Context& context() const { return context_; }
  const std::vector<InputFile>& files() const { return files_; }
  std::span<const InputFile> files_in(const Span& span) const;
  Span all() const { return {.end = {.file = std::ssize(files_)}}; }
  int64_t stored_bytes() const { return starts_.back(); }

  /// Starts to download what opening a file needs, and keeps it while the result lives. A failure
  /// is left for the opening.
  std::shared_ptr<void> open_ahead(int64_t index) const;

  Content content() const { return content_; }
  /// Set if the files are shards.
  const std::optional<ShardOrigin>& origin() const { return origin_; }
  /// Text, prepared or not, may be cut anywhere; chats and tokenized rows may not.
  bool is_running_text() const { return content_ == Content::kText || (origin_ && !origin_->chat); }

  /// Throws the problem, or under data.skip_bad_rows warns of the first. Calls `describe` only
  /// then.
  void report_bad_row(const std::function<Problem()>& describe) const;

 private:
  std::vector<InputFile> files_;
  Context context_;
  ReadOptions options_;
  Content content_;
  std::optional<ShardOrigin> origin_;
  std::vector<int64_t> starts_{0};  // of each file among the stored bytes, then their total
  mutable std::atomic<bool> reported_ = false;
};

}  // namespace ingot::data
