#include "data/block.h"

#include <algorithm>
#include <bit>

#include "base/checksum.h"

namespace ingot::data {
namespace {

static_assert(std::endian::native == std::endian::little,
              "blocks are stored as they lie in memory");

constexpr size_t kChecksumBytes = 16;

struct Header {
  int64_t documents;
  int64_t tokens;
  uint16_t width;
  uint16_t has_flags;
  uint16_t opens;
  uint16_t closes;
};

template <class T>
void put(std::span<const T> values, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// Moves `count` values off the front of `bytes`; false if there are fewer.
template <class T>
bool take(std::string_view& bytes, uint64_t count, std::vector<T>& values) {
  if (count > bytes.size() / sizeof(T)) return false;
  values.resize(count);
  std::copy_n(bytes.begin(), count * sizeof(T), reinterpret_cast<char*>(values.data()));
  bytes.remove_prefix(count * sizeof(T));
  return true;
}

}  // namespace

std::span<const int32_t> Block::ids_at(int64_t first, int64_t count) const {
  return std::span(ids).subspan(first, count);
}

std::span<const uint8_t> Block::counted_at(int64_t first, int64_t count) const {
  return counted.empty() ? std::span(counted) : std::span(counted).subspan(first, count);
}

void Block::add(std::span<const int32_t> document, std::span<const uint8_t> flags) {
  append_flags(counted, ids.size(), flags, document.size());
  ids.insert(ids.end(), document.begin(), document.end());
  ends.push_back(std::ssize(ids));
}

std::string Block::to_bytes() const {
  const bool narrow = std::ranges::all_of(ids, [](int32_t id) { return id < 1 << 16; });
  const Header header{documents(),      std::ssize(ids), static_cast<uint16_t>(narrow ? 2 : 4),
                      !counted.empty(), opens,           closes};
  std::string bytes;
  put<Header>({&header, 1}, bytes);
  put<int64_t>(ends, bytes);
  if (narrow) {
    put<uint16_t>(std::vector<uint16_t>(ids.begin(), ids.end()), bytes);
  } else {
    put<int32_t>(ids, bytes);
  }
  put<uint8_t>(counted, bytes);
  return checksum(bytes) + bytes;
}

std::optional<Block> Block::from_bytes(std::string_view bytes) {
  if (bytes.size() < kChecksumBytes || !bytes.starts_with(checksum(bytes.substr(kChecksumBytes)))) {
    return std::nullopt;
  }
  bytes.remove_prefix(kChecksumBytes);
  std::vector<Header> headers;
  if (!take(bytes, 1, headers)) return std::nullopt;
  const Header& header = headers.front();
  Block block{.opens = header.opens != 0, .closes = header.closes != 0};
  std::vector<uint16_t> narrow;
  const bool whole = take(bytes, header.documents, block.ends) &&
                     (header.width == 2 ? take(bytes, header.tokens, narrow)
                                        : take(bytes, header.tokens, block.ids)) &&
                     take(bytes, header.has_flags != 0 ? header.tokens : 0, block.counted);
  if (!whole || !bytes.empty() || !std::ranges::is_sorted(block.ends) ||
      block.start(block.documents()) != header.tokens ||
      (block.documents() > 0 && block.ends.front() < 0)) {
    return std::nullopt;
  }
  if (header.width == 2) block.ids.assign(narrow.begin(), narrow.end());
  return block;
}

void append_flags(std::vector<uint8_t>& flags, size_t before, std::span<const uint8_t> added,
                  size_t count) {
  if (flags.empty() && added.empty()) return;
  flags.resize(before, 1);
  flags.insert(flags.end(), added.begin(), added.end());
  flags.resize(before + count, 1);
}

}  // namespace ingot::data
