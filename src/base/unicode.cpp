#include "base/unicode.h"

#include <fmt/format.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "base/error.h"

namespace ingot {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
/// How much of a file is looked at to guess what it is.
constexpr size_t kSample = 65536;

uint8_t byte_at(std::string_view bytes, size_t offset) {
  return static_cast<uint8_t>(bytes[offset]);
}

bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }

/// The length of the UTF-8 character at `offset`, or 0 if there is none.
size_t character_length(std::string_view bytes, size_t offset) {
  if (byte_at(bytes, offset) < 0x80) return 1;
  utf8proc_int32_t code_point = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data() + offset),
                       static_cast<utf8proc_ssize_t>(bytes.size() - offset), &code_point);
  return length > 0 ? static_cast<size_t>(length) : 0;
}

std::string place_after(const fs::path& path, std::string_view text_before) {
  return fmt::format("{}:{}", path.string(), std::ranges::count(text_before, '\n') + 1);
}

void refuse_known_formats(const fs::path& path, std::string_view bytes) {
  struct Signature {
    std::string_view start;
    std::string_view what;
    std::string_view fix;
  };
  constexpr std::string_view kUnpack = "unpack it first; compressed files are not supported";
  constexpr std::string_view kExport = "export its text as plain text or JSON Lines";
  static constexpr Signature kSignatures[] = {
      {"\x1F\x8B", "gzip data", kUnpack},
      {"\x28\xB5\x2F\xFD", "Zstandard data", kUnpack},
      {"\xFD\x37zXZ", "xz data", kUnpack},
      {"BZh91AY&SY", "bzip2 data", kUnpack},
      {"PK\x03\x04", "a zip archive or an office document", kExport},
      {"PAR1\x15", "a Parquet file", kExport},
      {"ARROW1\0"sv, "an Arrow file", kExport},
      {"%PDF-", "a PDF document", kExport},
      {"\x93NUMPY", "a NumPy array", "if it holds token ids, give it the suffix .npy"},
      {"version https://git-lfs", "a Git LFS pointer", "get the real file with git lfs pull"},
  };
  for (const auto& [start, what, fix] : kSignatures) {
    if (!bytes.starts_with(start)) continue;
    throw InputError({.place = path.string(),
                      .cause = fmt::format("this is {}, not text", what),
                      .fix = std::string(fix)});
  }
}

/// Text may hold a stray control character, or the escapes of a coloured log, but not many others.
void refuse_binary(const fs::path& path, std::string_view bytes, size_t one_control_in) {
  constexpr size_t kAlwaysAllowed = 8;
  const auto sample = bytes.substr(0, kSample);
  const auto controls = static_cast<size_t>(std::ranges::count_if(sample, [](uint8_t byte) {
    return byte < 0x20 && (byte < '\a' || byte > '\r') && byte != 0x1B;
  }));
  if (controls <= std::max(kAlwaysAllowed, sample.size() / one_control_in)) return;
  throw InputError({
      .place = path.string(),
      .cause = fmt::format("this is binary data, not text: {} of its first {} bytes are control "
                           "characters",
                           controls, sample.size()),
      .fix = "give a text file; a file of token ids needs the suffix .npy or .bin",
  });
}

/// UTF-16 or UTF-32.
struct WideEncoding {
  size_t width;
  bool big_endian;
  size_t mark;  // bytes to skip
};

std::optional<WideEncoding> wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return WideEncoding{4, false, 4};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return WideEncoding{4, true, 4};
  if (bytes.starts_with("\xFF\xFE")) return WideEncoding{2, false, 2};
  if (bytes.starts_with("\xFE\xFF")) return WideEncoding{2, true, 2};

  // Without a mark, UTF-16 shows in the zero high bytes of its spaces, digits and Latin letters.
  const auto sample = bytes.substr(0, kSample);
  std::array<size_t, 2> zeros{};
  for (size_t offset = 0; offset < sample.size(); ++offset) zeros[offset % 2] += !sample[offset];
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (more < 2 || more * 20 < sample.size() || fewer * 10 > more) return std::nullopt;
  const bool big_endian = zeros[0] > zeros[1];
  // A few NULs in ASCII text would leave the other high bytes spread over all letters.
  std::array<size_t, 256> high_bytes{};
  for (size_t offset = big_endian ? 0 : 1; offset < sample.size(); offset += 2) {
    ++high_bytes[byte_at(sample, offset)];
  }
  if ((more + *std::max_element(high_bytes.begin() + 1, high_bytes.end())) * 3 < sample.size()) {
    return std::nullopt;
  }
  return WideEncoding{2, big_endian, 0};
}

std::string from_wide(const fs::path& path, std::string_view bytes, WideEncoding encoding) {
  std::string text;
  size_t offset = encoding.mark;
  const auto broken = [&](std::string_view why) {
    return InputError({
        .place = place_after(path, text),
        .cause = fmt::format("broken UTF-{} at byte {}: {}", encoding.width * 8, offset, why),
        .fix = "copy the file again, or save it as UTF-8",
    });
  };
  const auto next_unit = [&] {
    if (bytes.size() - offset < encoding.width) throw broken("the file ends inside a character");
    char32_t unit = 0;
    for (size_t index = 0; index < encoding.width; ++index) {
      const size_t place = encoding.big_endian ? index : encoding.width - 1 - index;
      unit = unit << 8 | byte_at(bytes, offset + place);
    }
    offset += encoding.width;
    return unit;
  };
  while (offset < bytes.size()) {
    char32_t code_point = next_unit();
    if (encoding.width == 2 && (code_point & 0xFC00) == 0xD800) {
      const char32_t low = next_unit();
      if ((low & 0xFC00) == 0xDC00) {
        code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
      }
    }
    if (code_point > 0x10FFFF || (code_point >= 0xD800 && code_point <= 0xDFFF)) {
      throw broken(fmt::format("{:#x} is not a character", static_cast<uint32_t>(code_point)));
    }
    append_utf8(code_point, text);
  }
  return text;
}

[[noreturn]] void refuse_broken_utf8(const fs::path& path, std::string_view bytes) {
  const size_t offset = valid_utf8_prefix(bytes);
  throw InputError({
      .place = place_after(path, bytes.substr(0, offset)),
      .cause = fmt::format("the file is UTF-8 elsewhere, but byte {} ({:#04x}) is not valid UTF-8",
                           offset, byte_at(bytes, offset)),
      .fix = "correct that line, or drop such bytes with iconv -c -f UTF-8 -t UTF-8",
  });
}

/// Tells a damaged UTF-8 file from a Windows-1252 one, in which UTF-8 sequences are rare accidents.
bool is_partly_utf8(std::string_view bytes) {
  constexpr uint8_t kSharpS = 0xDF;  // before a closing quote it is a common accident
  size_t sequences = 0;
  size_t strays = 0;
  for (size_t offset = 0; offset < bytes.size();) {
    const size_t length = character_length(bytes, offset);
    strays += length == 0;
    sequences += length > 1 && byte_at(bytes, offset) != kSharpS;
    offset += std::max<size_t>(length, 1);
  }
  return sequences * 20 > strays;
}

[[noreturn]] void refuse_encoding(std::string place, std::string_view why) {
  throw InputError({
      .place = std::move(place),
      .cause = fmt::format("the encoding is neither UTF-8, UTF-16 nor Windows-1252: {}", why),
      .fix = "convert the file with iconv -f ITS_ENCODING -t UTF-8",
  });
}

bool is_mostly_not_ascii(std::string_view bytes) {
  const auto high = std::ranges::count_if(bytes, [](uint8_t byte) { return byte >= 0x80; });
  return bytes.size() >= 64 && static_cast<size_t>(high) * 5 > bytes.size() * 2;
}

std::string from_windows_1252(const fs::path& path, std::string_view bytes) {
  // Bytes 0x80 to 0x9F; the others are their own code points.
  constexpr std::u16string_view kSpecial = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ"sv;
  static_assert(kSpecial.size() == 32);
  if (is_mostly_not_ascii(bytes)) {
    refuse_encoding(path.string(), "too little of it is ASCII for a Western language");
  }
  std::string text;
  for (const uint8_t byte : bytes) {
    const char32_t code_point = byte >= 0x80 && byte < 0xA0 ? kSpecial[byte - 0x80] : byte;
    if (code_point == 0) {
      refuse_encoding(place_after(path, text), fmt::format("it holds the byte {:#04x}", byte));
    }
    append_utf8(code_point, text);
  }
  return text;
}

}  // namespace

TextFile::TextFile(const fs::path& path) : file_(path), text_(file_.bytes()) {
  // Text that decodes without a fault has earned more trust than a guess at a code page has.
  constexpr size_t kOneControlInUnicode = 4;
  constexpr size_t kOneControlInCodePage = 50;
  const auto bytes = file_.bytes();
  refuse_known_formats(path, bytes);
  if (const auto encoding = wide_encoding(bytes)) {
    text_ = converted_ = from_wide(path, bytes, *encoding);
  } else if (valid_utf8_prefix(bytes) < bytes.size()) {
    refuse_binary(path, bytes, kOneControlInCodePage);
    if (bytes.starts_with(kUtf8Mark) || is_partly_utf8(bytes)) refuse_broken_utf8(path, bytes);
    text_ = converted_ = from_windows_1252(path, bytes);
  }
  refuse_binary(path, text_, kOneControlInUnicode);
  if (text_.starts_with(kUtf8Mark)) text_.remove_prefix(kUtf8Mark.size());
}

std::string read_text_file(const fs::path& path) {
  const TextFile file(path);
  auto rest = file.text();
  std::string text;
  text.reserve(rest.size());
  for (size_t end = rest.find("\r\n"); end != std::string_view::npos; end = rest.find("\r\n")) {
    text += rest.substr(0, end);
    rest.remove_prefix(end + 1);
  }
  text += rest;
  return text;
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
