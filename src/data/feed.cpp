#include "data/feed.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot::data {
namespace {

constexpr int64_t kMostPoolsAhead = 16;

using Counts = std::array<int64_t, 5>;

Tally tally_from(const Counts& counts) {
  return {counts[0], counts[1], counts[2], counts[3], counts[4]};
}

/// Shuffled pools are large, and one ahead is enough. Those in order are small.
int64_t rows_ahead(const Cut& cut) {
  return cut.order ? cut.pool_rows / 2 + 1 : kMostPoolsAhead * cut.pool_rows;
}

/// A count of rows from a position. At another row length, the same share of an epoch is used up.
int64_t rows_at(const Json& position, const char* field, const Mixture::Part& part) {
  const int64_t rows = position.value(field, int64_t{0});
  if (position.value("seq_len", part.cut.seq_len) == part.cut.seq_len) return rows;
  return static_cast<int64_t>(
      std::ceil(static_cast<double>(rows) * static_cast<double>(part.census.rows) /
                position.at("epoch_rows").get<double>()));
}

}  // namespace

Feed::Feed(const Mixture::Part& part, const Json& position)
    : part_(part),
      current_{position.value("epoch", int64_t{0}), {.start = position.value("pool", Cursor())}},
      row_(rows_at(position, "row", part)),
      earlier_rows_(rows_at(position, "earlier_rows", part)),
      earlier_tally_(tally_from(position.value("earlier_tally", Counts()))),
      tokens_(position.value("tokens", int64_t{0})),
      pools_(rows_ahead(part.cut),
             [part, first = current_](const auto& give, const std::stop_token& stop) {
               const int64_t least_weight = rows_ahead(part.cut) / kMostPoolsAhead + 1;
               Cursor from = first.pool.start;
               for (int64_t epoch = first.epoch;; ++epoch, from.clear()) {
                 bool has_rows = !from.empty();
                 const auto pass_on = [&](Pool pool) {
                   const int64_t rows = pool.rows->size();
                   has_rows = has_rows || rows > 0;
                   give({epoch, std::move(pool)}, std::max(rows, least_weight));
                   return true;
                 };
                 part.source->for_each_pool(part.cut, epoch, from, pass_on, stop);
                 if (!has_rows)
                   part.source->refuse_too_little(part.cut.seq_len, "to train on", "train.seq_len");
               }
             }) {}

void Feed::next_pool(const std::stop_token& stop) {
  if (const auto rows = std::exchange(current_.pool.rows, nullptr)) {
    row_ -= rows->size();
    earlier_rows_ += rows->size();
    earlier_tally_ = tally();
  }
  const int64_t epoch = current_.epoch;
  current_ = pools_.next(stop).value();
  if (current_.epoch != epoch) earlier_rows_ = 0;
}

void Feed::take(Batch* batch, const std::stop_token& stop) {
  const auto& rows = current_.pool.rows;
  while (!rows || row_ >= rows->size()) next_pool(stop);
  if (batch != nullptr) rows->append(row_, *batch);
  tokens_ += rows->filled(row_++);
}

double Feed::epochs() const {
  const double share =
      static_cast<double>(earlier_rows_ + row_) / static_cast<double>(part_.census.rows);
  return static_cast<double>(current_.epoch) + std::min(share, 1.0);
}

Tally Feed::tally() const {
  Tally tally = earlier_tally_;
  if (current_.epoch == 0) tally += current_.pool.tally;
  return tally;
}

Json Feed::position() const {
  const auto& [documents, empty, bad_rows, truncated, dropped] = earlier_tally_;
  return {{"epoch", current_.epoch},
          {"pool", current_.pool.start},
          {"row", row_},
          {"earlier_rows", earlier_rows_},
          {"earlier_tally", Counts{documents, empty, bad_rows, truncated, dropped}},
          {"tokens", tokens_},
          {"seq_len", part_.cut.seq_len},
          {"epoch_rows", part_.census.rows}};
}

}  // namespace ingot::data
