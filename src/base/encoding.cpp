#include "base/encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/unicode.h"

namespace ingot {
namespace {

using namespace std::string_view_literals;

/// How much of a file is looked at to tell text from other data.
constexpr size_t kSample = 65536;

/// Text may hold a stray control character, or the escapes of a coloured log, but not many others.
void refuse_binary(const std::string& name, std::string_view bytes, size_t one_control_in) {
  constexpr size_t kAlwaysAllowed = 8;
  const auto sample = bytes.substr(0, kSample);
  const auto controls = static_cast<size_t>(std::ranges::count_if(sample, [](uint8_t byte) {
    return byte < 0x20 && (byte < '\a' || byte > '\r') && byte != 0x1B;
  }));
  if (controls <= std::max(kAlwaysAllowed, sample.size() / one_control_in)) return;
  throw InputError({
      .place = name,
      .cause = fmt::format("this is binary data, not text: {} of its first {} bytes are control "
                           "characters",
                           controls, sample.size()),
      .fix = "give a text file; a file of token ids needs the suffix .npy or .bin",
  });
}

std::optional<Encoding> wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return Encoding{Charset::kWide, 4, false, 4};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return Encoding{Charset::kWide, 4, true, 4};
  if (bytes.starts_with("\xFF\xFE")) return Encoding{Charset::kWide, 2, false, 2};
  if (bytes.starts_with("\xFE\xFF")) return Encoding{Charset::kWide, 2, true, 2};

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
  return Encoding{Charset::kWide, 2, big_endian, 0};
}

char32_t unit_at(std::string_view bytes, size_t offset, const Encoding& encoding) {
  char32_t unit = 0;
  for (size_t index = 0; index < encoding.width; ++index) {
    const size_t place = encoding.big_endian ? index : encoding.width - 1 - index;
    unit = unit << 8 | byte_at(bytes, offset + place);
  }
  return unit;
}

void append_character(char32_t code_point, std::string& text) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
  } else {
    append_utf8(code_point, text);
  }
}

void from_wide(std::string_view bytes, const Encoding& encoding, size_t origin, std::string& text) {
  size_t offset = 0;
  const auto broken = [&](size_t at, std::string_view why) {
    return DecodingError(
        origin + at,
        fmt::format("broken UTF-{} at byte {}: {}", encoding.width * 8, origin + at, why),
        "copy the file again, or save it as UTF-8");
  };
  const auto next_unit = [&] {
    if (bytes.size() - offset < encoding.width)
      throw broken(offset, "the text ends inside a character");
    offset += encoding.width;
    return unit_at(bytes, offset - encoding.width, encoding);
  };
  while (offset < bytes.size()) {
    const size_t start = offset;
    char32_t code_point = next_unit();
    if (encoding.width == 2 && (code_point & 0xFC00) == 0xD800) {
      const char32_t low = next_unit();
      if ((low & 0xFC00) == 0xDC00) {
        code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
      }
    }
    if (code_point > 0x10FFFF || (code_point >= 0xD800 && code_point <= 0xDFFF)) {
      throw broken(start,
                   fmt::format("{:#x} is not a character", static_cast<uint32_t>(code_point)));
    }
    append_character(code_point, text);
  }
}

/// The bytes beyond ASCII, taken as UTF-8.
struct Census {
  size_t sequences = 0;
  size_t strays = 0;

  explicit Census(std::string_view bytes) {
    constexpr uint8_t kSharpS = 0xDF;  // before a closing quote it is a common accident
    for (size_t offset = 0; offset < bytes.size();) {
      const size_t length = byte_at(bytes, offset) < 0x80 ? 1 : character_length(bytes, offset);
      strays += length == 0;
      sequences += length > 1 && byte_at(bytes, offset) != kSharpS;
      offset += std::max<size_t>(length, 1);
    }
  }

  /// Tells damaged UTF-8 from Windows-1252, in which UTF-8 sequences are rare accidents.
  bool is_partly_utf8() const { return sequences * 20 > strays; }
};

DecodingError unknown_encoding(size_t offset, std::string_view why) {
  return {offset, fmt::format("the encoding is neither UTF-8, UTF-16 nor Windows-1252: {}", why),
          "convert the file with iconv -f ITS_ENCODING -t UTF-8"};
}

void from_windows_1252(std::string_view bytes, size_t origin, std::string& text) {
  // Bytes 0x80 to 0x9F; the others are their own code points.
  constexpr std::u16string_view kSpecial = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ"sv;
  static_assert(kSpecial.size() == 32);
  constexpr size_t kMostAccidents = 3;
  if (const Census census(bytes); census.sequences > kMostAccidents && census.is_partly_utf8()) {
    throw DecodingError(origin, "the file starts as Windows-1252, but goes on as UTF-8",
                        "convert its parts to UTF-8 before joining them");
  }
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    const uint8_t byte = byte_at(bytes, offset);
    const bool is_special = byte >= 0x80 && byte < 0xA0;
    if (is_special && kSpecial[byte - 0x80] == 0) {
      throw unknown_encoding(origin + offset, fmt::format("it holds the byte {:#04x}", byte));
    }
    append_character(is_special ? kSpecial[byte - 0x80] : byte, text);
  }
}

}  // namespace

void refuse_known_formats(const std::string& name, std::string_view bytes) {
  struct Signature {
    std::string_view start;
    std::string_view what;
    std::string_view fix;
  };
  constexpr std::string_view kUnpack = "unpack it first";
  constexpr std::string_view kExport = "export its text as plain text or JSON Lines";
  static constexpr Signature kSignatures[] = {
      {"\x1F\x8B", "gzip data", kUnpack},
      {"\x28\xB5\x2F\xFD", "Zstandard data", kUnpack},
      {"\xFD\x37zXZ", "xz data", kUnpack},
      {"BZh91AY&SY", "bzip2 data", kUnpack},
      {"PK\x03\x04", "a zip archive or an office document", kExport},
      {"PAR1\x15", "a Parquet file", "give it the suffix .parquet"},
      {"ARROW1\0"sv, "an Arrow file", "give it the suffix .arrow"},
      {"%PDF-", "a PDF document", kExport},
      {"\x93NUMPY", "a NumPy array", "if it holds token ids, give it the suffix .npy"},
      {"version https://git-lfs", "a Git LFS pointer", "get the real file with git lfs pull"},
  };
  for (const auto& [start, what, fix] : kSignatures) {
    if (!bytes.starts_with(start)) continue;
    throw InputError({.place = name,
                      .cause = fmt::format("this is {}, not text", what),
                      .fix = std::string(fix)});
  }
}

bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) { return byte < 0x80; });
}

Charset guess_charset(std::string_view bytes) {
  if (is_ascii(bytes)) return Charset::kAscii;
  if (valid_utf8_prefix(bytes) == bytes.size() || Census(bytes).is_partly_utf8()) {
    return Charset::kUtf8;
  }
  const auto high = std::ranges::count_if(bytes, [](uint8_t byte) { return byte >= 0x80; });
  const bool mostly_high = bytes.size() >= 64 && static_cast<size_t>(high) * 5 > bytes.size() * 2;
  return mostly_high ? Charset::kOther : Charset::kWindows1252;
}

Encoding detect_encoding(const std::string& name, std::string_view head) {
  // Text that decodes without a fault has earned more trust than a guess at a code page has.
  constexpr size_t kOneControlInUnicode = 4;
  constexpr size_t kOneControlInCodePage = 50;
  refuse_known_formats(name, head);
  if (const auto wide = wide_encoding(head)) {
    refuse_binary(name, narrow(head.substr(wide->mark, kSample), *wide), kOneControlInUnicode);
    return *wide;
  }
  const bool is_valid = valid_utf8_prefix(head) == head.size();
  refuse_binary(name, head, is_valid ? kOneControlInUnicode : kOneControlInCodePage);
  if (head.starts_with(kUtf8Mark)) return {.charset = Charset::kUtf8, .mark = kUtf8Mark.size()};
  return {.charset = guess_charset(head)};
}

std::string_view decode(std::string_view bytes, const Encoding& encoding, size_t origin,
                        std::string& buffer) {
  buffer.clear();
  switch (encoding.charset) {
    case Charset::kWide:
      from_wide(bytes, encoding, origin, buffer);
      return buffer;
    case Charset::kWindows1252:
      from_windows_1252(bytes, origin, buffer);
      return buffer;
    case Charset::kOther:
      throw unknown_encoding(origin, "too little of it is ASCII for a Western language");
    case Charset::kAscii:
    case Charset::kUtf8:
      break;
  }
  const size_t valid = valid_utf8_prefix(bytes);
  if (valid == bytes.size()) return bytes;
  throw DecodingError(
      origin + valid,
      fmt::format("the file is UTF-8 elsewhere, but byte {} ({:#04x}) is not valid UTF-8",
                  origin + valid, byte_at(bytes, valid)),
      "correct that line, or drop such bytes with iconv -c -f UTF-8 -t UTF-8");
}

std::string narrow(std::string_view bytes, const Encoding& encoding) {
  if (encoding.width == 1) return std::string(bytes);
  std::string units;
  for (size_t offset = 0; offset + encoding.width <= bytes.size(); offset += encoding.width) {
    const char32_t unit = unit_at(bytes, offset, encoding);
    units += static_cast<char>(unit < 0x80 ? unit : unit >> 10 == 0xDC00 >> 10 ? 0x80 : 0xC0);
  }
  if (bytes.size() % encoding.width != 0) units += '\xC0';
  return units;
}

void append_with_line_feeds(std::string_view text, std::string& to) {
  for (size_t end = text.find("\r\n"); end != std::string_view::npos; end = text.find("\r\n")) {
    to += text.substr(0, end);
    text.remove_prefix(end + 1);
  }
  to += text;
}

}  // namespace ingot
