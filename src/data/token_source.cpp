#include "data/token_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/units.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

void restart_positions(std::span<const int32_t> tokens, Separator separator,
                       std::span<int32_t> positions) {
  const size_t lag = separator.position == SeparatorPosition::kEnd ? 1 : 0;
  for (size_t column = 1; column < positions.size(); ++column) {
    positions[column] = tokens[column - lag] == separator.id ? 0 : positions[column - 1] + 1;
  }
}

class TokenRows final : public Rows {
 public:
  TokenRows(std::vector<TokenSpan> spans, std::optional<Separator> separator, int64_t length,
            std::optional<Random> order)
      : spans_(std::move(spans)), separator_(separator), length_(length), order_(order) {
    for (const auto& span : spans_) {
      first_rows_.push_back(first_rows_.back() + std::max<int64_t>(span.count - 1, 0) / length);
    }
  }

  int64_t rows_per_epoch() const override { return first_rows_.back(); }

  Batch read(int64_t first, int64_t count) const override {
    Batch batch{.length = length_};
    std::vector<int32_t> tokens(length_ + 1);
    for (int64_t row = first; row < first + count; ++row) {
      int64_t index = row % rows_per_epoch();
      if (order_) index = permuted(order_->fork(row / rows_per_epoch()), index, rows_per_epoch());
      const auto which = std::ranges::upper_bound(first_rows_, index) - first_rows_.begin() - 1;
      const TokenSpan& span = spans_[which];
      span.file->read(span.first + (index - first_rows_[which]) * length_, tokens);
      const auto positions = batch.append_row(tokens);
      if (separator_) restart_positions(tokens, *separator_, positions);
    }
    return batch;
  }

 private:
  std::vector<TokenSpan> spans_;
  std::vector<int64_t> first_rows_{0};  // of each span, then the total
  std::optional<Separator> separator_;
  int64_t length_;
  std::optional<Random> order_;
};

class TokenSource final : public Source {
 public:
  TokenSource(std::vector<TokenSpan> spans, std::optional<Separator> separator,
              std::optional<int64_t> vocab_size)
      : spans_(std::move(spans)), separator_(separator) {
    std::vector<fs::path> files;
    std::string checksums;
    for (const auto& [file, first, count] : spans_) {
      const auto scan = file->scan(first, count, vocab_size);
      files.push_back(file->path());
      checksums += scan.checksum;
      facts_.tokens += count;
      facts_.longest_run = std::max(facts_.longest_run, count);
      facts_.largest_id = std::max(facts_.largest_id, scan.largest_id);
    }
    facts_.name = name_files(files);
    facts_.contents = fmt::format("{} tokens", format_count(facts_.tokens));
    facts_.fingerprint = checksum(checksums);
  }

  std::unique_ptr<Rows> rows(int64_t seq_len, std::optional<Random> order) const override {
    return std::make_unique<TokenRows>(spans_, separator_, seq_len, order);
  }

 private:
  std::vector<TokenSpan> spans_;
  std::optional<Separator> separator_;
};

}  // namespace

std::vector<TokenSpan> open_token_files(const std::vector<fs::path>& files) {
  std::vector<TokenSpan> spans;
  for (const auto& path : files) {
    const auto file = std::make_shared<TokenFile>(path);
    spans.push_back({.file = file, .first = 0, .count = file->size()});
  }
  return spans;
}

std::shared_ptr<const Source> make_token_source(std::vector<TokenSpan> spans,
                                                std::optional<Separator> separator,
                                                std::optional<int64_t> vocab_size) {
  return std::make_shared<TokenSource>(std::move(spans), separator, vocab_size);
}

}  // namespace ingot::data
