#include "base/unicode.h"

#include <fmt/format.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/encoding.h"
#include "base/error.h"

namespace ingot {

TextFile::TextFile(const fs::path& path) : file_(path) {
  const auto encoding = detect_encoding(path.string(), file_.bytes());
  try {
    text_ = decode(file_.bytes().substr(encoding.mark), encoding, encoding.mark, converted_);
  } catch (const DecodingError& error) {
    const auto before = narrow(file_.bytes().substr(0, error.offset), encoding);
    throw InputError(
        {.place = fmt::format("{}:{}", path.string(), std::ranges::count(before, '\n') + 1),
         .cause = error.what(),
         .fix = error.fix});
  }
}

std::string read_text_file(const fs::path& path) {
  std::string text;
  append_with_line_feeds(TextFile(path).text(), text);
  return text;
}

size_t character_length(std::string_view bytes, size_t offset) {
  if (byte_at(bytes, offset) < 0x80) return 1;
  utf8proc_int32_t code_point = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data() + offset),
                       static_cast<utf8proc_ssize_t>(bytes.size() - offset), &code_point);
  return length > 0 ? static_cast<size_t>(length) : 0;
}

size_t valid_utf8_prefix(std::string_view bytes) {
  // Block by block, so that the time goes by the length of the prefix.
  constexpr size_t kBlock = 4096;
  size_t offset = 0;
  while (offset < bytes.size()) {
    const size_t length = complete_utf8_prefix(bytes.substr(offset, kBlock));
    if (length == 0 || !simdjson::validate_utf8(bytes.data() + offset, length)) break;
    offset += length;
  }
  while (offset < bytes.size()) {
    const size_t length = character_length(bytes, offset);
    if (length == 0) break;
    offset += length;
  }
  return offset;
}

size_t complete_utf8_prefix(std::string_view bytes) {
  for (size_t present = 1; present <= std::min<size_t>(3, bytes.size()); ++present) {
    const uint8_t lead = byte_at(bytes, bytes.size() - present);
    if (is_continuation(lead)) continue;
    const size_t needed = lead < 0xC2 || lead > 0xF4 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    return present < needed ? bytes.size() - present : bytes.size();
  }
  return bytes.size();
}

size_t character_start(std::string_view text, size_t offset) {
  while (offset > 0 && offset < text.size() && is_continuation(byte_at(text, offset))) --offset;
  return offset;
}

void append_utf8(char32_t code_point, std::string& text) {
  std::array<uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), static_cast<size_t>(length));
}

}  // namespace ingot
