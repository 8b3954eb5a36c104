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

void Corpus::append(std::span<const int32_t> ids) {
  for (const int32_t id : ids) largest_id_ = std::max(largest_id_, id);
  std::visit(
      [&](auto& stored) {
        // With room to spare, a marker after one huge document does not move it.
        const size_t needed = stored.size() + ids.size();
        if (needed > stored.capacity()) stored.reserve(needed + needed / 2);
        stored.insert(stored.end(), ids.begin(), ids.end());
      },
      ids_);
}

void Corpus::end_document() {
  starts_.push_back(std::visit([](const auto& stored) { return std::ssize(stored); }, ids_));
}

std::string Corpus::fingerprint() const {
  return checksum(std::visit([](const auto& stored) { return checksum_of(stored); }, ids_) +
                  checksum_of(starts_));
}

void Corpus::read(int64_t document, int64_t offset, std::span<int32_t> ids) const {
  const int64_t first = starts_[document] + offset;
  std::visit([&](const auto& stored) { std::copy_n(&stored[first], ids.size(), ids.begin()); },
             ids_);
}

}  // namespace ingot::data
