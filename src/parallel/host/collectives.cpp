#include "parallel/host/collectives.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace ingot::parallel {
namespace {

/// What a rank receives in one round of a reduction, so that it is summed while still in the cache.
constexpr int64_t kRoundBytes = int64_t{2} << 20;
constexpr int64_t kSmallestPartBytes = int64_t{1} << 16;

int64_t size_of(Element element) {
  constexpr std::array<int64_t, 4> kSizes{4, 8, 2, 1};
  return kSizes.at(static_cast<size_t>(element));
}

struct Bf16 {
  uint16_t bits;

  explicit Bf16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// `out` may be one of the parts.
template <class Stored, class Sum>
void combine(const std::vector<std::byte*>& parts, std::span<std::byte> out, Reduction reduction) {
  constexpr size_t kBlock = 1024;
  const size_t size = out.size() / sizeof(Stored);
  std::array<Sum, kBlock> sums{};
  for (size_t first = 0; first < size; first += kBlock) {
    const size_t count = std::min(kBlock, size - first);
    for (size_t part = 0; part < parts.size(); ++part) {
      const auto* values = reinterpret_cast<const Stored*>(parts[part]) + first;
      const auto fold = [&](const auto& join) {
        for (size_t at = 0; at < count; ++at) sums[at] = join(sums[at], Sum(values[at]));
      };
      if (part == 0) {
        fold([](Sum /*sum*/, Sum value) { return value; });
      } else if (reduction == Reduction::kSum) {
        fold(std::plus());
      } else {
        fold([](Sum most, Sum value) { return value > most || std::isnan(value) ? value : most; });
      }
    }
    std::transform(sums.begin(), sums.begin() + count,
                   reinterpret_cast<Stored*>(out.data()) + first,
                   [](Sum sum) { return Stored(sum); });
  }
}

auto* combiner(Element element) {
  if (element == Element::kByte) throw std::logic_error("only floats can be reduced");
  if (element == Element::kBf16) return &combine<Bf16, float>;
  return element == Element::kFp32 ? &combine<float, float> : &combine<double, double>;
}

std::span<std::byte> piece_of(const CutBuffer& buffer, size_t member) {
  const int64_t size = size_of(buffer.element);
  return {buffer.data + buffer.cuts[member] * size, buffer.data + buffer.cuts[member + 1] * size};
}

/// The other members, each rank starting with its neighbour so that they do not all send to one.
std::vector<size_t> others(const Members& members) {
  std::vector<size_t> order;
  for (size_t step = 1; step < members.ranks.size(); ++step) {
    order.push_back((members.own + step) % members.ranks.size());
  }
  return order;
}

}  // namespace

void all_gather(Courier& courier, const Members& members, const CutBuffer& buffer) {
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
  for (const size_t member : others(members)) {
    sends.push_back({members.ranks[member], piece_of(buffer, members.own)});
    receives.push_back({members.ranks[member], piece_of(buffer, member)});
  }
  courier.exchange(sends, receives);
}

void reduce_scatter(Courier& courier, const Members& members, const CutBuffer& buffer,
                    Reduction reduction) {
  const size_t count = members.ranks.size();
  const size_t part_bytes =
      std::max<size_t>(kSmallestPartBytes, std::bit_floor(kRoundBytes / (count - 1)));
  thread_local std::vector<std::byte> room;
  room.resize(std::max(room.size(), count * part_bytes));
  size_t longest = 0;
  for (size_t member = 0; member < count; ++member) {
    longest = std::max(longest, piece_of(buffer, member).size());
  }
  for (size_t at = 0; at < longest; at += part_bytes) {
    const auto part_of = [&](size_t member) {
      const auto piece = piece_of(buffer, member);
      const auto rest = piece.subspan(std::min(at, piece.size()));
      return rest.first(std::min(part_bytes, rest.size()));
    };
    const auto own = part_of(members.own);
    std::vector<std::byte*> parts(count, own.data());
    std::vector<Transfer> sends;
    std::vector<Transfer> receives;
    for (const size_t member : others(members)) {
      parts[member] = room.data() + member * part_bytes;
      sends.push_back({members.ranks[member], part_of(member)});
      receives.push_back({members.ranks[member], {parts[member], own.size()}});
    }
    courier.exchange(sends, receives);
    combiner(buffer.element)(parts, own, reduction);
  }
}

}  // namespace ingot::parallel
