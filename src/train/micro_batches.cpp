#include "train/micro_batches.h"

namespace ingot::train {
namespace {

void append_row(const data::Batch& from, int64_t row, data::Batch& to) {
  for (const auto part : {&data::Batch::inputs, &data::Batch::targets, &data::Batch::positions}) {
    const auto first = (from.*part).begin() + row * from.length;
    (to.*part).insert((to.*part).end(), first, first + from.length);
  }
  if (!from.filled.empty()) to.filled.push_back(from.filled[row]);
  ++to.rows;
}

}  // namespace

std::vector<std::vector<MicroBatch>> micro_batches_by_draw(const std::vector<data::Batch>& batches,
                                                           const data::Dealing& dealing,
                                                           int64_t draws) {
  std::vector<std::vector<MicroBatch>> by_draw(draws);
  int64_t number = dealing.first();
  for (const data::Batch& batch : batches) {
    for (int64_t row = 0; row < batch.rows; ++row, ++number) {
      auto& passes = by_draw[number % draws];
      const bool has_room = !passes.empty() && passes.back().batch.rows < dealing.micro_batch &&
                            passes.back().batch.length == batch.length;
      if (!has_room || (draws == 1 && row == 0)) passes.push_back({{.length = batch.length}});
      append_row(batch, row, passes.back().batch);
      passes.back().rows.push_back(number);
    }
  }
  return by_draw;
}

}  // namespace ingot::train
