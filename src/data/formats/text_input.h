#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/encoding.h"
#include "data/formats/bytes.h"

namespace ingot::data {

/// A text file of any size and encoding. Positions count code units after the byte order mark, so
/// a reader finds line ends, quotes and brackets without decoding, and decodes only what it needs.
class TextInput {
 public:
  static constexpr int kEnd = -1;
  /// How much of a file is looked at to tell its encoding and layout.
  static constexpr int64_t kHead = 1 << 20;

  /// Binary data is an InputError.
  TextInput(std::unique_ptr<Bytes> bytes, std::string name);

  const std::string& name() const { return name_; }

  /// The unit there, as `narrow` gives it, or kEnd.
  int at(int64_t position);
  /// The first position in [from, limit) that holds one of `stops`, else `limit` or the end.
  int64_t find(std::string_view stops, int64_t from, int64_t limit);
  /// The same for the first that holds none of `blanks`.
  int64_t skip(std::string_view blanks, int64_t from, int64_t limit);

  /// Whole characters as UTF-8, valid until the next call of anything here. Throws DecodingError.
  std::string_view decode(int64_t begin, int64_t end);

  /// Frees memory. What lies from `position` on stays quick to reach.
  void forget_before(int64_t position);

  /// `RecordFile::windows` for windows of `size` units. `anywhere`: the format lets a reader start
  /// in the middle of a file.
  std::optional<int64_t> windows(int64_t size, bool anywhere);
  double share_before(int64_t position) const;

  /// Counts from the last position asked about, or else from the start.
  int64_t line_of(int64_t position);
  /// "file:line".
  std::string place(int64_t position);
  std::string place(const DecodingError& error);

 private:
  int64_t offset_of(int64_t position) const;
  /// Some units from `position` on: none only at the end.
  std::string_view units(int64_t position);
  int64_t scan(std::string_view set, bool wanted, int64_t from, int64_t limit);
  Charset charset_around(int64_t begin, int64_t end);

  std::unique_ptr<Bytes> bytes_;
  std::string name_;
  Encoding encoding_;
  std::string decoded_;
  std::string page_;  // of a wide encoding, narrowed
  int64_t page_start_ = 0;

  std::unique_ptr<Bytes> counting_;  // so that a message does not disturb the reading
  int64_t counted_ = 0;
  int64_t line_ = 1;
};

}  // namespace ingot::data
