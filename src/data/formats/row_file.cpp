#include "data/formats/row_file.h"

#include <utility>

namespace ingot::data {

RowFile::RowFile(TextInput input, ReadOptions options)
    : input_(std::move(input)), options_(std::move(options)) {}

void RowFile::start_at(int64_t first_row, bool by_lines) {
  starts_ = {first_row};
  by_lines_ = by_lines;
  windows_ = input_.windows(options_.window_bytes, by_lines);
}

int64_t RowFile::limit_of(int64_t window) {
  const int64_t end = (window + 1) * options_.window_bytes;
  return input_.at(end) == TextInput::kEnd ? Stretch::kNoMore : end;
}

int64_t RowFile::start_of(int64_t window) {
  const int64_t size = options_.window_bytes;
  if (by_lines_ && window > 0) {
    input_.forget_before(window * size - 1);
    return input_.find("\n", window * size - 1, (window + 1) * size) + 1;
  }
  while (std::ssize(starts_) <= window) {
    int64_t position = starts_.back();
    if (position == Stretch::kNoMore) return position;
    const int64_t before = std::ssize(starts_) - 1;
    input_.forget_before(before * size);
    for (const int64_t limit = limit_of(before); position < limit;) position = scan(position).next;
    starts_.push_back(position);
  }
  input_.forget_before(window * size);
  return starts_[window];
}

bool RowFile::read(int64_t window, const RecordVisitor& visit) {
  if (windows_ && window >= *windows_) return false;
  int64_t position = start_of(window);
  const int64_t begin = window * options_.window_bytes;
  if (window > 0 && input_.at(begin) == TextInput::kEnd) return false;

  const int64_t limit = limit_of(window);
  share_ = limit == Stretch::kNoMore ? 1 : input_.share_before(limit);
  while (position < limit) {
    const Stretch stretch = scan(position);
    position = stretch.next;
    if (!stretch.is_row) continue;
    Record record{.place = [&] { return place(stretch.begin); }};
    const auto fill = [&] {
      try {
        maker_.fill(fields_, options_, cells(stretch), record);
      } catch (const DecodingError& error) {
        throw BadRow(error);
      }
    };
    if (!visit_row(options_, record, fill, visit)) return true;
  }
  if (std::ssize(starts_) == window + 1) starts_.push_back(position);
  return true;
}

}  // namespace ingot::data
