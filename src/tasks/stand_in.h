#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "model/decoder.h"

// One sequence a pass, until the decoder takes several. Not for sharded weights.
namespace ingot::model {

struct Ending {
  std::vector<int32_t> ids;
  int64_t first;
};

struct Continuation {
  std::span<const int32_t> ids;
  KvCache* cache;
};

inline std::vector<double> score_endings(const Decoder& model, std::span<const Ending> endings) {
  std::vector<double> losses;
  for (const auto& [ids, first] : endings) {
    data::Batch batch{.rows = 1,
                      .length = std::ssize(ids) - 1,
                      .inputs = {ids.begin(), ids.end() - 1},
                      .targets = {ids.begin() + 1, ids.end()}};
    std::fill_n(batch.targets.begin(), first - 1, data::kIgnored);
    batch.positions.resize(batch.length);
    std::iota(batch.positions.begin(), batch.positions.end(), 0);
    losses.push_back(model.score(batch));
  }
  return losses;
}

inline at::Tensor next_logits(const Decoder& model, std::span<const Continuation> sequences) {
  at::Tensor all;
  for (int64_t row = 0; row < std::ssize(sequences); ++row) {
    const auto logits = model.next_logits(sequences[row].ids, *sequences[row].cache);
    if (row == 0) all = logits.new_empty({std::ssize(sequences), logits.numel()});
    all[row].copy_(logits);
  }
  return all;
}

inline KvCache fork(KvCache cache) {
  for (auto& slot : cache.slots) slot = {slot.keys.clone(), slot.values.clone(), slot.length};
  return cache;
}

}  // namespace ingot::model
