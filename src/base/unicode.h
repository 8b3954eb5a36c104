#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ingot {

/// A text file as UTF-8 without a byte order mark, whether it was saved as UTF-8, UTF-16, UTF-32
/// or Windows-1252. UTF-8 is not copied. A binary file, or one whose encoding is broken or in
/// doubt, is an InputError.
class TextFile {
 public:
  explicit TextFile(const fs::path& path);

  /// With the line ends that the file has.
  std::string_view text() const { return text_; }

 private:
  MappedFile file_;
  std::string converted_;
  std::string_view text_;
};

/// The whole text of a TextFile, with each CRLF turned into LF.
std::string read_text_file(const fs::path& path);

inline uint8_t byte_at(std::string_view bytes, size_t offset) {
  return static_cast<uint8_t>(bytes[offset]);
}

/// Whether a byte of UTF-8 is not the first of its character.
inline bool is_continuation(int byte) { return (byte & 0xC0) == 0x80; }

/// The length of the UTF-8 character at `offset`, or 0 if there is none.
size_t character_length(std::string_view bytes, size_t offset);

/// The length of the longest prefix that is valid UTF-8.
size_t valid_utf8_prefix(std::string_view bytes);

/// The length without a trailing character that further bytes could finish.
size_t complete_utf8_prefix(std::string_view bytes);

/// In valid UTF-8, the start of the character that holds the byte at `offset`.
size_t character_start(std::string_view text, size_t offset);

void append_utf8(char32_t code_point, std::string& text);

}  // namespace ingot
