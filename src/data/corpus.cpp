#include "data/corpus.h"

#include <algorithm>

#include "base/checksum.h"

namespace ingot::data {
namespace {

template <class T>
std::string checksum_of(const std::vector<T>& values) {
  return checksum({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

}  // namespace

Corpus::Corpus(int64_t id_limit) {
  if (id_limit > 1 << 16) ids_ = std::vector<int32_t>();
}

void Corpus::append(const Block& block, int64_t first, int64_t last, bool joins) {
  if (first == last) return;
  const int64_t before = tokens();
  const auto ids = block.ids_at(first, last - first);
  largest_id_ = std::max(largest_id_, std::ranges::max(ids));
  std::visit([&](auto& stored) { stored.insert(stored.end(), ids.begin(), ids.end()); }, ids_);
  append_flags(counted_, before, block.counted_at(first, last - first), ids.size());

  if (joins && before > 0 && block.ends.front() > 0) starts_.pop_back();
  int64_t done = first;
  for (auto end = std::ranges::upper_bound(block.ends, first); done < last; ++end) {
    if (*end == done) continue;
    done = std::min(*end, last);
    starts_.push_back(before + done - first);
  }
}

std::string Corpus::fingerprint() const {
  return checksum(std::visit([](const auto& stored) { return checksum_of(stored); }, ids_) +
                  checksum_of(starts_) + (counted_.empty() ? "" : checksum_of(counted_)));
}

std::span<const uint8_t> Corpus::counted(int64_t document) const {
  if (counted_.empty()) return {};
  return std::span(counted_).subspan(starts_[document], length(document));
}

void Corpus::read(int64_t document, int64_t offset, std::span<int32_t> ids) const {
  const int64_t first = starts_[document] + offset;
  std::visit([&](const auto& stored) { std::copy_n(&stored[first], ids.size(), ids.begin()); },
             ids_);
}

}  // namespace ingot::data
