#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/formats/records.h"
#include "support/scratch.h"

namespace ingot::test {

using Strings = std::vector<std::string>;

/// A text as it is, a chat as its JSON, ids as "1 2/1 0", a bad row as "bad at PLACE".
inline std::string describe(data::Content content, const data::Record& record) {
  if (record.state == data::Record::State::kBad) return "bad at " + record.place();
  if (record.state == data::Record::State::kEmpty) return "";
  if (content == data::Content::kText) return std::string(record.text);
  if (content == data::Content::kChat) {
    return record.messages.dump() + (record.tools.is_null() ? "" : record.tools.dump());
  }
  std::string numbers;
  for (const int id : record.ids) numbers += std::to_string(id) + ' ';
  numbers.back() = '/';
  for (const int count : record.counts) numbers += std::to_string(count);
  return numbers;
}

/// Appends the records of a window. False past the last one.
inline bool read_window(data::RecordFile& file, int64_t window, Strings& records) {
  return file.read(window, [&](const data::Record& record) {
    records.push_back(describe(file.content(), record));
    return true;
  });
}

inline std::unique_ptr<data::RecordFile> opened(const std::string& name, std::string_view bytes,
                                                const data::ReadOptions& options = {}) {
  return data::open_records(Scratch().write("file", bytes), name, options);
}

inline Strings records(const std::string& name, std::string_view bytes,
                       const data::ReadOptions& options = {}) {
  const auto file = opened(name, bytes, options);
  Strings found;
  for (int64_t window = 0; read_window(*file, window, found);) ++window;
  return found;
}

inline auto reading(const std::string& name, const std::string& bytes,
                    const data::ReadOptions& options = {}) {
  return [=] { records(name, bytes, options); };
}

inline std::string repeated(std::string_view text, size_t times) {
  std::string all;
  for (size_t index = 0; index < times; ++index) all += text;
  return all;
}

}  // namespace ingot::test
