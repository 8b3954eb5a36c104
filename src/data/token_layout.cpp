#include "data/token_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string>

#include "base/error.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr std::string_view kCopyAgain = "copy or write the file again";
constexpr std::string_view kSaveAsNpy = "save the ids with numpy.save, as one row of integers";

[[noreturn]] void refuse(const fs::path& path, std::string cause, std::string_view fix) {
  throw InputError({.place = path.string(), .cause = std::move(cause), .fix = std::string(fix)});
}

uint32_t little_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t index = bytes.size(); index-- > 0;) {
    value = value << 8 | static_cast<uint8_t>(bytes[index]);
  }
  return value;
}

void require_header(const fs::path& path, std::string_view bytes, size_t length) {
  if (bytes.size() >= length) return;
  refuse(path, fmt::format("truncated: the file ends at byte {}, inside its header", bytes.size()),
         kCopyAgain);
}

TokenLayout check_length(const fs::path& path, std::string_view bytes, TokenLayout layout) {
  const size_t stored = bytes.size() - layout.offset;
  const auto whole = static_cast<int64_t>(stored / layout.width);
  if (whole == layout.count && stored % layout.width == 0) return layout;
  refuse(path,
         fmt::format("{}: the header promises {} tokens of {} bytes, and {} bytes follow it",
                     whole < layout.count ? "truncated" : "too long", layout.count, layout.width,
                     stored),
         kCopyAgain);
}

/// In the Python dict that is a NumPy header, the text inside the quotes or brackets after `key`.
std::string_view header_value(const fs::path& path, std::string_view header, std::string_view key) {
  const size_t open = header.find_first_of("'\"([", header.find(':', header.find(key)));
  if (open != std::string_view::npos) {
    const char closer = header[open] == '(' ? ')' : header[open] == '[' ? ']' : header[open];
    const size_t close = header.find(closer, open + 1);
    if (close != std::string_view::npos) return header.substr(open + 1, close - open - 1);
  }
  refuse(path, fmt::format("the NumPy header has no {}", key), kCopyAgain);
}

TokenLayout numpy_layout(const fs::path& path, std::string_view bytes) {
  constexpr size_t kLengthAt = 8;  // after the magic and two bytes of version
  require_header(path, bytes, kLengthAt + 4);
  const size_t header_at = kLengthAt + (bytes[kNumpyMagic.size()] == 1 ? 2 : 4);
  const size_t length = little_endian(bytes.substr(kLengthAt, header_at - kLengthAt));
  require_header(path, bytes, header_at + length);
  const auto header = bytes.substr(header_at, length);

  const auto type = header_value(path, header, "descr");
  const auto is_among = [&](size_t index, std::string_view letters) {
    return letters.find(type[index]) != std::string_view::npos;
  };
  if (type.size() != 3 || !is_among(0, "<>|") || !is_among(1, "iu") || !is_among(2, "1248")) {
    refuse(path, fmt::format("the array's type is {:.40}, and token ids are integers", type),
           kSaveAsNpy);
  }
  TokenLayout layout{.offset = header_at + length,
                     .width = static_cast<size_t>(type[2] - '0'),
                     .is_signed = type[1] == 'i',
                     .big_endian = type[0] == '>'};

  const auto shape = header_value(path, header, "shape");
  const auto [end, error] =
      std::from_chars(shape.data(), shape.data() + shape.size(), layout.count);
  if (error != std::errc() ||
      shape.substr(end - shape.data()).find_first_not_of("L, ") != std::string_view::npos) {
    refuse(path, fmt::format("the array's shape is ({:.40}), not one dimension", shape),
           "save array.reshape(-1) instead");
  }
  return check_length(path, bytes, layout);
}

/// llm.c's header is 256 int32: magic, version, count, zeros.
struct LlmcKind {
  uint32_t magic;
  uint32_t version;
  size_t width;
};
constexpr LlmcKind kLlmcKinds[] = {{20240520, 1, 2}, {20240801, 7, 4}};

TokenLayout llmc_layout(const fs::path& path, std::string_view bytes, const LlmcKind& kind) {
  constexpr size_t kHeaderBytes = 1024;
  require_header(path, bytes, kHeaderBytes);
  if (const auto version = little_endian(bytes.substr(4, 4)); version != kind.version) {
    refuse(path, fmt::format("the llm.c header has version {}, not {}", version, kind.version),
           kSaveAsNpy);
  }
  return check_length(
      path, bytes,
      {.offset = kHeaderBytes, .width = kind.width, .count = little_endian(bytes.substr(8, 4))});
}

/// Read as uint16, wider ids would pass any range check with every other token next to 0.
bool looks_wider_than_16_bits(std::string_view bytes) {
  constexpr uint32_t kLargestHighHalf = 3;
  constexpr int kFewestVariedIds = 32;
  const auto sample = bytes.substr(0, 1 << 16);
  int varied = 0;
  for (size_t offset = 0; offset + 4 <= sample.size(); offset += 4) {
    if (little_endian(sample.substr(offset + 2, 2)) > kLargestHighHalf) return false;
    varied += little_endian(sample.substr(offset, 2)) > kLargestHighHalf;
  }
  return varied >= kFewestVariedIds && bytes.size() % 4 == 0;
}

TokenLayout bare_layout(const fs::path& path, std::string_view bytes) {
  if (bytes.size() % 2 != 0) {
    refuse(path,
           fmt::format("truncated: a .bin file with no header holds ids of 2 bytes, and its {} "
                       "bytes are an odd number",
                       bytes.size()),
           kCopyAgain);
  }
  if (looks_wider_than_16_bits(bytes)) {
    refuse(path, "a .bin file with no header holds 16-bit ids, and these look wider", kSaveAsNpy);
  }
  return {.count = std::ssize(bytes) / 2};
}

}  // namespace

TokenLayout read_token_layout(const fs::path& path, std::string_view bytes) {
  if (bytes.starts_with(kNumpyMagic)) return numpy_layout(path, bytes);
  if (lower_case(path.extension().string()) != ".bin") {
    refuse(path, "the file does not start with a NumPy header", kSaveAsNpy);
  }
  for (const auto& kind : kLlmcKinds) {
    if (little_endian(bytes.substr(0, 4)) == kind.magic) return llmc_layout(path, bytes, kind);
  }
  return bare_layout(path, bytes);
}

}  // namespace ingot::data
