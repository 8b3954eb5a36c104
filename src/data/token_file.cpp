#include "data/token_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "base/units.h"
#include "data/parallel_for.h"

namespace ingot::data {
namespace {

/// The most that the system maps around one page fault.
constexpr size_t kFaultSpan = 2 << 20;

/// Reads the ids at `bytes`, which need not be aligned.
template <class Stored, bool kSwap>
struct Ids {
  std::string_view bytes;

  Stored operator[](int64_t index) const {
    char raw[sizeof(Stored)];
    std::memcpy(raw, bytes.data() + index * sizeof(Stored), sizeof(Stored));
    if constexpr (kSwap) std::ranges::reverse(raw);
    return std::bit_cast<Stored>(raw);
  }
};

/// Calls `use` with the Ids that fit the layout.
template <class Use>
auto with_ids(const TokenLayout& layout, std::string_view bytes, const Use& use) {
  const bool swap = layout.big_endian != (std::endian::native == std::endian::big);
  const auto ordered = [&]<class Stored>(Stored) {
    return swap ? use(Ids<Stored, true>{bytes}) : use(Ids<Stored, false>{bytes});
  };
  if (layout.width == 1) return layout.is_signed ? ordered(int8_t{}) : ordered(uint8_t{});
  if (layout.width == 2) return layout.is_signed ? ordered(int16_t{}) : ordered(uint16_t{});
  if (layout.width == 4) return layout.is_signed ? ordered(int32_t{}) : ordered(uint32_t{});
  return layout.is_signed ? ordered(int64_t{}) : ordered(uint64_t{});
}

}  // namespace

void refuse_id(std::string place, int64_t offset, const std::string& id,
               std::optional<int64_t> vocab_size) {
  throw InputError({
      .place = std::move(place),
      .cause = fmt::format(
          "the token at offset {} has id {}, outside {}", offset, id,
          vocab_size ? fmt::format("the vocabulary of {} ids", *vocab_size) : "any vocabulary"),
      .fix =
          vocab_size && !id.starts_with('-')
              ? "use the tokenizer or model that the file was made for, or raise model.vocab_size"
              : "write the file again, with nothing but token ids in a type that holds them",
  });
}

TokenFile::TokenFile(InputFile input, const std::stop_token& stop)
    : input_(std::move(input)),
      file_(*input_.fetch(stop)),
      layout_(read_token_layout(input_.name(), file_.bytes())) {}

std::string_view TokenFile::bytes_of(int64_t first, int64_t count) const {
  return file_.bytes().substr(layout_.offset + first * layout_.width, count * layout_.width);
}

int64_t TokenFile::checked_largest(int64_t first, int64_t count,
                                   std::optional<int64_t> vocab_size) const {
  constexpr int64_t kInt32Limit = std::numeric_limits<int32_t>::max();
  const int64_t limit = std::min(vocab_size.value_or(kInt32Limit), kInt32Limit);
  return with_ids(layout_, bytes_of(first, count), [&](auto ids) {
    auto smallest = ids[0];
    auto largest = ids[0];
#pragma omp simd reduction(min : smallest) reduction(max : largest)
    for (int64_t index = 0; index < count; ++index) {
      const auto id = ids[index];
      smallest = id < smallest ? id : smallest;
      largest = id > largest ? id : largest;
    }
    const auto fits = [&](auto id) { return !std::cmp_less(id, 0) && std::cmp_less(id, limit); };
    if (fits(smallest) && fits(largest)) return static_cast<int64_t>(largest);
    int64_t index = 0;
    while (fits(ids[index])) ++index;
    refuse_id(input_.name(), first + index, fmt::to_string(+ids[index]), vocab_size);
  });
}

TokenFile::Scan TokenFile::scan(int64_t first, int64_t count,
                                std::optional<int64_t> vocab_size) const {
  const auto block = static_cast<int64_t>(kFaultSpan / layout_.width);
  std::vector<Scan> parts(ceil_div(count, block));
  parallel_for(std::ssize(parts), [&](int64_t index) {
    const int64_t begin = first + index * block;
    const int64_t length = std::min(block, count - index * block);
    parts[index] = {checked_largest(begin, length, vocab_size), checksum(bytes_of(begin, length))};
    file_.release(bytes_of(begin, length));
  });
  file_.release(file_.bytes());

  Scan whole{.checksum = fmt::format("{} {}", layout_.width, layout_.big_endian)};
  for (const auto& part : parts) {
    whole.largest_id = std::max(whole.largest_id, part.largest_id);
    whole.checksum += part.checksum;
  }
  whole.checksum = checksum(whole.checksum);
  return whole;
}

void TokenFile::read(int64_t first, std::span<int32_t> tokens,
                     std::optional<int64_t> vocab_size) const {
  checked_largest(first, std::ssize(tokens), vocab_size);
  const auto bytes = bytes_of(first, std::ssize(tokens));
  with_ids(layout_, bytes, [&](auto ids) {
    for (int64_t index = 0; index < std::ssize(tokens); ++index) {
      tokens[index] = static_cast<int32_t>(ids[index]);
    }
  });
  // Rows from all over a large file would in time make the whole of it resident.
  constexpr size_t kStaysResident = 16 << 20;
  if (file_.bytes().size() <= kStaysResident) return;
  const size_t offset = bytes.data() - file_.bytes().data();
  file_.release(
      file_.bytes().substr(offset - std::min(offset, kFaultSpan), bytes.size() + 2 * kFaultSpan));
}

}  // namespace ingot::data
