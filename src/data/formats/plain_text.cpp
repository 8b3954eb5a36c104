// A text file is one document. It is decoded in blocks of a window's size, and a window runs from
// the first cut in its block to the first cut in a later one.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "base/units.h"
#include "data/formats/fields.h"
#include "data/formats/readers.h"
#include "data/formats/text_input.h"

namespace ingot::data {
namespace {

constexpr size_t kNoCut = std::string_view::npos;
/// More than `next_cut` looks at to either side of an offset.
constexpr int64_t kContext = 1024;

class PlainText final : public RecordFile {
 public:
  PlainText(const fs::path& path, const std::string& name, ReadOptions options)
      : input_(open_bytes(path, name), name),
        options_(std::move(options)),
        windows_(options_.next_cut ? input_.windows(options_.window_bytes, /*anywhere=*/true) : 1) {
  }

  Content content() const override { return Content::kText; }
  std::optional<int64_t> windows() const override { return windows_; }
  double share_read() const override { return share_; }

  bool read(int64_t window, const RecordVisitor& visit) override {
    if (windows_ && window >= *windows_) return false;
    const int64_t start = window * options_.window_bytes;
    // A unit is at least half a byte of text, CRLF being the extreme.
    const int64_t first_block = std::max<int64_t>(start - 2 * kContext, 0) / options_.window_bytes;
    input_.forget_before(first_block * options_.window_bytes - 1);
    if (window > 0 && input_.at(start) == TextInput::kEnd) return false;

    Record record;
    record.place = [&] { return input_.place(start); };
    try {
      if (fill(first_block, window, record)) visit(record);
    } catch (const DecodingError& error) {
      // A document in parts cannot be skipped: some of it may have been used.
      record.place = [&] { return input_.place(error); };
      if (windows_ != 1) throw BadRow(error).at(record.place());
      visit_row(options_, record, [&] { throw BadRow(error); }, visit);
    }
    share_ = windows_ == 1 ? 1 : input_.share_before(start + options_.window_bytes);
    return true;
  }

 private:
  /// False if no part of the document starts in this window.
  bool fill(int64_t first_block, int64_t window, Record& record) {
    text_.clear();
    for (next_block_ = first_block; next_block_ < window;) append_block();
    const size_t block_begin = text_.size();
    append_block();
    const size_t block_end = text_.size();
    while (text_.size() < block_end + kContext && append_block()) continue;

    const size_t begin = window == 0 ? 0 : cut_from(block_begin);
    if (window > 0 && begin >= block_end) return false;
    size_t end = cut_from(block_end);
    for (size_t searched = text_.size(); end == kNoCut && append_block(); searched = text_.size()) {
      if (text_.size() - begin > kMaxRowBytes) refuse_uncut(record.place());
      end = cut_from(std::max(block_end + kContext, searched) - kContext);
    }
    record.text = std::string_view(text_).substr(begin, end - begin);
    record.state = text_.empty() ? Record::State::kEmpty : Record::State::kGood;
    record.opens = window == 0;
    record.closes = end == kNoCut;
    return true;
  }

  size_t cut_from(size_t offset) const {
    return options_.next_cut && offset < text_.size() ? options_.next_cut(text_, offset) : kNoCut;
  }

  /// False at the end of the file.
  bool append_block() {
    const int64_t begin = block_start(next_block_);
    if (input_.at(begin) == TextInput::kEnd) return false;
    append_with_line_feeds(input_.decode(begin, block_start(++next_block_)), text_);
    return true;
  }

  /// Never inside a character or a CRLF.
  int64_t block_start(int64_t block) {
    int64_t position = block * options_.window_bytes;
    if (block == 0) return position;
    if (input_.at(position - 1) == '\r' && input_.at(position) == '\n') return position + 1;
    for (int tail = 0; tail < 3 && is_continuation(input_.at(position)); ++tail) ++position;
    return position;
  }

  [[noreturn]] static void refuse_uncut(std::string place) {
    throw InputError({
        .place = std::move(place),
        .cause = fmt::format("this text runs for more than {} with no place to cut it",
                             format_bytes(kMaxRowBytes)),
        .fix = "split it into several files, or into the rows of a JSON Lines file",
    });
  }

  TextInput input_;
  ReadOptions options_;
  std::optional<int64_t> windows_;
  double share_ = 0;
  std::string text_;  // whole blocks, up to `next_block_`
  int64_t next_block_ = 0;
};

}  // namespace

std::unique_ptr<RecordFile> open_plain_text(const fs::path& path, const std::string& name,
                                            const ReadOptions& options) {
  return std::make_unique<PlainText>(path, name, options);
}

}  // namespace ingot::data
