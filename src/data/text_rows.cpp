#include "data/text_rows.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <vector>

namespace ingot::data {
namespace {

/// How one epoch joins the documents.
struct Epoch {
  int64_t number;
  std::vector<int64_t> documents;
  std::vector<int64_t> starts;  // of each of them in the ring
  int64_t rotation = 0;         // where the first row starts
};

class TextRows final : public Rows {
 public:
  TextRows(std::shared_ptr<const Corpus> corpus, int64_t length, Attend attend,
           std::optional<Random> order)
      : corpus_(std::move(corpus)), length_(length), attend_(attend), order_(order) {}

  int64_t rows_per_epoch() const override { return (corpus_->tokens() - 1) / length_; }

  Batch read(int64_t first, int64_t count) const override {
    Batch batch{.length = length_};
    for (int64_t row = first; row < first + count; ++row) {
      const auto epoch = epoch_at(order_ ? row / rows_per_epoch() : 0);
      int64_t index = row % rows_per_epoch();
      if (order_) {
        index = permuted(order_->fork("rows").fork(epoch->number), index, rows_per_epoch());
      }
      append_row(*epoch, (epoch->rotation + index * length_) % corpus_->tokens(), batch);
    }
    return batch;
  }

 private:
  Epoch lay_out(int64_t number) const {
    Epoch epoch{.number = number, .documents = std::vector<int64_t>(corpus_->documents())};
    std::iota(epoch.documents.begin(), epoch.documents.end(), 0);
    if (order_) {
      const Random random = order_->fork("documents").fork(number);
      for (int64_t& document : epoch.documents) {
        document = permuted(random, document, corpus_->documents());
      }
      epoch.rotation = order_->fork("rotation").bits(number) % corpus_->tokens();
    }
    int64_t start = 0;
    epoch.starts.reserve(epoch.documents.size());
    for (const int64_t document : epoch.documents) {
      epoch.starts.push_back(start);
      start += corpus_->length(document);
    }
    return epoch;
  }

  std::shared_ptr<const Epoch> epoch_at(int64_t number) const {
    const std::lock_guard lock(mutex_);
    if (!latest_ || latest_->number != number) latest_ = std::make_shared<Epoch>(lay_out(number));
    return latest_;
  }

  void append_row(const Epoch& epoch, int64_t start, Batch& batch) const {
    std::vector<int32_t> tokens(length_ + 1);
    std::vector<int64_t> boundaries;  // the columns at which a piece of a document ends
    size_t place = std::ranges::upper_bound(epoch.starts, start) - epoch.starts.begin() - 1;
    int64_t offset = start - epoch.starts[place];
    for (int64_t column = 0; column <= length_; offset = 0) {
      const int64_t document = epoch.documents[place];
      const int64_t count = std::min(corpus_->length(document) - offset, length_ + 1 - column);
      corpus_->read(document, offset, std::span(tokens).subspan(column, count));
      column += count;
      boundaries.push_back(std::min(column, length_));
      place = (place + 1) % epoch.documents.size();
    }
    const auto positions = batch.append_row(tokens);
    if (attend_ == Attend::kRow) return;
    int64_t begin = 0;
    for (const int64_t end : boundaries) {
      std::iota(positions.begin() + begin, positions.begin() + end, 0);
      begin = end;
    }
  }

  std::shared_ptr<const Corpus> corpus_;
  int64_t length_;
  Attend attend_;
  std::optional<Random> order_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Epoch> latest_;
};

}  // namespace

std::unique_ptr<Rows> make_text_rows(std::shared_ptr<const Corpus> corpus, int64_t seq_len,
                                     Attend attend, std::optional<Random> order) {
  return std::make_unique<TextRows>(std::move(corpus), seq_len, attend, order);
}

}  // namespace ingot::data
