#include "data/text_rows.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace ingot::data {
namespace {

class TextRows final : public Rows {
 public:
  TextRows(std::shared_ptr<const Corpus> corpus, int64_t count, RowFormat format, Attend attend,
           std::optional<Random> order, int64_t epoch)
      : Rows(std::move(format)),
        corpus_(std::move(corpus)),
        count_(count),
        attend_(attend),
        documents_(corpus_->documents()) {
    std::iota(documents_.begin(), documents_.end(), 0);
    if (order && count > 0) {
      const Random random = order->fork("documents").fork(epoch);
      for (int64_t& document : documents_) {
        document = permuted(random, document, corpus_->documents());
      }
      rotation_ = order->fork("rotation").bits(epoch) % corpus_->tokens();
      row_order_ = order->fork("rows").fork(epoch);
    }
    int64_t start = 0;
    starts_.reserve(documents_.size());
    for (const int64_t document : documents_) {
      starts_.push_back(start);
      start += corpus_->length(document);
    }
  }

  int64_t size() const override { return count_; }

 private:
  void write(int64_t row, Draft& draft) const override {
    if (row_order_) row = permuted(*row_order_, row, count_);
    const int64_t start = (rotation_ + row * length()) % corpus_->tokens();
    size_t place = std::ranges::upper_bound(starts_, start) - starts_.begin() - 1;
    int64_t offset = start - starts_[place];
    for (int64_t column = 0; column <= length(); offset = 0) {
      const int64_t document = documents_[place];
      const int64_t count = std::min(corpus_->length(document) - offset, length() + 1 - column);
      corpus_->read(document, offset, std::span(draft.tokens).subspan(column, count));
      const auto positions = std::span(draft.positions).subspan(column, count);
      std::iota(positions.begin(), positions.end(), attend_ == Attend::kRow ? column : 0);
      column += count;
      place = (place + 1) % documents_.size();
    }
    std::ranges::fill(draft.counted, 1);
  }

  std::shared_ptr<const Corpus> corpus_;
  int64_t count_;
  Attend attend_;
  std::vector<int64_t> documents_;  // in the order of the ring
  std::vector<int64_t> starts_;     // of each of them in the ring
  int64_t rotation_ = 0;            // where the first row starts
  std::optional<Random> row_order_;
};

}  // namespace

std::unique_ptr<Rows> make_text_rows(std::shared_ptr<const Corpus> corpus, int64_t count,
                                     RowFormat format, Attend attend, std::optional<Random> order,
                                     int64_t epoch) {
  return std::make_unique<TextRows>(std::move(corpus), count, std::move(format), attend, order,
                                    epoch);
}

}  // namespace ingot::data
