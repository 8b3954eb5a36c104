#include "data/packed_rows.h"

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

namespace ingot::data {
namespace {

class PackedRows final : public Rows {
 public:
  PackedRows(std::shared_ptr<const Corpus> corpus, RowFormat format, bool pack,
             std::optional<Random> order, Tally& tally)
      : Rows(std::move(format)), corpus_(std::move(corpus)), order_(order) {
    std::vector<int64_t> kept;
    for (int64_t index = 0; index < corpus_->documents(); ++index) {
      const int64_t document =
          order ? permuted(order->fork("documents"), index, corpus_->documents()) : index;
      if (!has_target(document)) {
        ++tally.dropped;
        continue;
      }
      tally.truncated += corpus_->length(document) > capacity() ? 1 : 0;
      kept.push_back(document);
    }
    if (pack && order) {
      pack_best_fit(std::move(kept));
      return;
    }
    for (const int64_t document : kept) {
      if (!pack || rows_.empty() || room(rows_.back()) < length_of(document)) rows_.emplace_back();
      add(document, rows_.back());
    }
  }

  int64_t size() const override { return std::ssize(rows_); }
  int64_t filled(int64_t row) const override { return std::min(at(row).tokens, length()); }

 private:
  struct Row {
    std::vector<int64_t> documents;
    int64_t tokens = 0;
  };

  int64_t capacity() const { return length() + 1; }
  int64_t room(const Row& row) const { return capacity() - row.tokens; }
  int64_t length_of(int64_t document) const {
    return std::min(corpus_->length(document), capacity());
  }
  const Row& at(int64_t row) const { return rows_[order_ ? permuted(*order_, row, size()) : row]; }

  bool has_target(int64_t document) const {
    const auto counted = corpus_->counted(document);
    if (counted.empty()) return length_of(document) > 1;
    return std::ranges::any_of(counted.first(length_of(document)).subspan(1), std::identity());
  }

  void add(int64_t document, Row& row) const {
    row.documents.push_back(document);
    row.tokens += length_of(document);
  }

  void pack_best_fit(std::vector<int64_t> documents) {
    std::ranges::stable_sort(documents, std::greater(),
                             [&](int64_t document) { return length_of(document); });
    std::multimap<int64_t, size_t> by_room;
    for (const int64_t document : documents) {
      size_t row = rows_.size();
      if (const auto tightest = by_room.lower_bound(length_of(document));
          tightest != by_room.end()) {
        row = tightest->second;
        by_room.erase(tightest);
      } else {
        rows_.emplace_back();
      }
      add(document, rows_[row]);
      by_room.emplace(room(rows_[row]), row);
    }
  }

  void write(int64_t row, Draft& draft) const override {
    int64_t column = 0;
    for (const int64_t document : at(row).documents) {
      const int64_t count = length_of(document);
      corpus_->read(document, 0, std::span(draft.tokens).subspan(column, count));
      const auto counted = corpus_->counted(document);
      for (int32_t position = 1; position < count; ++position) {
        draft.positions[column + position] = position;
        draft.counted[column + position] = counted.empty() ? 1 : counted[position];
      }
      column += count;
    }
  }

  std::shared_ptr<const Corpus> corpus_;
  std::optional<Random> order_;
  std::vector<Row> rows_;
};

}  // namespace

std::unique_ptr<Rows> make_packed_rows(std::shared_ptr<const Corpus> corpus, RowFormat format,
                                       bool pack, std::optional<Random> order, Tally& tally) {
  return std::make_unique<PackedRows>(std::move(corpus), std::move(format), pack, order, tally);
}

}  // namespace ingot::data
