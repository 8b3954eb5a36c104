#include "data/token_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checksum.h"
#include "base/console.h"

namespace ingot::data {
namespace {

class TokenRows final : public Rows {
 public:
  TokenRows(std::vector<TokenSpan> spans, RowFormat format, std::optional<int64_t> vocab_size,
            std::optional<Random> order)
      : Rows(std::move(format)), spans_(std::move(spans)), vocab_size_(vocab_size), order_(order) {
    for (const auto& span : spans_) {
      first_rows_.push_back(first_rows_.back() + rows_in(span.count, length()));
    }
  }

  int64_t size() const override { return first_rows_.back(); }

 private:
  void write(int64_t row, Draft& draft) const override {
    if (order_) row = permuted(*order_, row, size());
    const auto which = std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1;
    const TokenSpan& span = spans_[which];
    span.file->read(span.first + (row - first_rows_[which]) * length(), draft.tokens, vocab_size_);
    std::ranges::fill(draft.counted, 1);
    std::iota(draft.positions.begin(), draft.positions.end(), 0);
  }

  std::vector<TokenSpan> spans_;
  std::vector<int64_t> first_rows_{0};  // of each span, then the total
  std::optional<int64_t> vocab_size_;
  std::optional<Random> order_;
};

/// A file whose documents open with the separator would be cut one token off.
void warn_of_opening_separator(const TokenSpan& span, const std::optional<Separator>& separator) {
  if (!separator || separator->opens || span.first > 0 || span.count == 0) return;
  int32_t first = 0;
  span.file->read(0, {&first, 1}, std::nullopt);
  if (first != separator->id) return;
  console::warn(
      fmt::format("{} starts with the separator {}; if that opens each document, set "
                  "data.separator_position=start",
                  span.file->input().name(), first));
}

class TokenSource final : public Source {
 public:
  TokenSource(std::vector<TokenSpan> spans, const Context& context, bool streams)
      : spans_(std::move(spans)),
        format_(row_format(context, /*separates=*/true)),
        vocab_size_(context.vocab_size) {
    std::vector<InputFile> files;
    std::string checksums;
    for (const auto& [file, first, count] : spans_) {
      files.push_back(file->input());
      facts_.tokens += count;
      facts_.longest_run = std::max(facts_.longest_run, count);
      if (streams && vocab_size_) continue;
      const auto scan = file->scan(first, count, vocab_size_);
      checksums += scan.checksum;
      facts_.largest_id = std::max(facts_.largest_id.value_or(0), scan.largest_id);
    }
    facts_.kind = Kind::kTokenFiles;
    facts_.name = name_files(files);
    facts_.fingerprint = streams ? fingerprint_files(files) : checksum(checksums);
    warn_of_opening_separator(spans_.front(), format_.separator);
  }

  Census census(int64_t seq_len) const override {
    return {TokenRows(spans_, {.length = seq_len}, vocab_size_, std::nullopt).size()};
  }

  void for_each_pool(const Cut& cut, int64_t epoch, const Cursor& /*from*/,
                     const PoolVisitor& visit, const std::stop_token& /*stop*/) const override {
    const auto order = cut.order ? std::optional(cut.order->fork(epoch)) : std::nullopt;
    visit({std::make_shared<TokenRows>(spans_, format_.at(cut.seq_len), vocab_size_, order)});
  }

 private:
  std::vector<TokenSpan> spans_;
  RowFormat format_;
  std::optional<int64_t> vocab_size_;
};

class RemoteTokenSource final : public Source {
 public:
  RemoteTokenSource(std::vector<InputFile> files, const Context& context)
      : files_(std::move(files)),
        format_(row_format(context, /*separates=*/true)),
        vocab_size_(context.vocab_size) {
    const TokenSpan first = open_token_files({files_.data(), 1}).front();
    const int64_t tokens =
        std::llround(static_cast<double>(total_size(files_)) * static_cast<double>(first.count) /
                     static_cast<double>(std::max<int64_t>(files_.front().size(), 1)));
    facts_ = {.kind = Kind::kTokenFiles,
              .name = name_files(files_),
              .fingerprint = fingerprint_files(files_),
              .tokens = tokens,
              .exact = false,
              .streams = true,
              .longest_run = tokens};
    warn_of_opening_separator(first, format_.separator);
  }

  Census census(int64_t seq_len) const override { return {rows_in(facts_.tokens, seq_len)}; }

  void for_each_pool(const Cut& cut, int64_t epoch, const Cursor& from, const PoolVisitor& visit,
                     const std::stop_token& stop) const override {
    const int64_t count = std::ssize(files_);
    for (int64_t number = from.empty() ? 0 : from.front(); number < count; ++number) {
      auto order = cut.order ? std::optional(cut.order->fork(epoch)) : std::nullopt;
      const auto file = std::make_shared<TokenFile>(
          files_[order ? permuted(*order, number, count) : number], stop);
      if (order) order = order->fork(number);
      auto rows = std::make_shared<TokenRows>(std::vector<TokenSpan>{{file, 0, file->size()}},
                                              format_.at(cut.seq_len), vocab_size_, order);
      if (!visit({std::move(rows), {number}})) return;
    }
  }

 private:
  std::vector<InputFile> files_;
  RowFormat format_;
  std::optional<int64_t> vocab_size_;
};

}  // namespace

bool streams_tokens(std::span<const InputFile> files, const DataConfig& config) {
  constexpr int64_t kMostBytesAtOnce = 256'000'000;
  return config.stream.value_or(total_size(files) > kMostBytesAtOnce);
}

std::vector<TokenSpan> open_token_files(std::span<const InputFile> files) {
  std::vector<TokenSpan> spans;
  for (const auto& input : files) {
    const auto file = std::make_shared<TokenFile>(input);
    spans.push_back({.file = file, .first = 0, .count = file->size()});
  }
  return spans;
}

std::shared_ptr<const Source> make_token_source(std::vector<TokenSpan> spans,
                                                const Context& context, bool streams) {
  return std::make_shared<TokenSource>(std::move(spans), context, streams);
}

std::shared_ptr<const Source> make_remote_token_source(std::vector<InputFile> files,
                                                       const Context& context) {
  return std::make_shared<RemoteTokenSource>(std::move(files), context);
}

}  // namespace ingot::data
