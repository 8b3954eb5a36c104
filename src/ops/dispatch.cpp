#include "ops/dispatch.h"

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "ops/cpu/threads.h"
#include "ops/spread.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

constexpr int64_t kLargestBlock = 1024;
constexpr int64_t kMostFillers = 63;
constexpr int64_t kRowsWorthAThread = 32;

/// The least of the sizes that a block may have on a CPU. Finer ones would take longer to
/// generate than they save in a short run, and coarser ones waste more than that.
int64_t block_size_for(int64_t rows) {
  if (rows <= 16) return static_cast<int64_t>(std::bit_ceil<uint64_t>(rows));
  if (rows <= 128) return round_up(rows, 16);
  return round_up(rows, rows <= 512 ? 32 : kMostFillers + 1);
}

}  // namespace

Dispatch::Dispatch(const at::Tensor& choices, int64_t experts) {
  const auto on_host = choices.cpu().contiguous();
  const std::span chosen(on_host.const_data_ptr<int64_t>(), on_host.numel());
  const int64_t slot_count = std::ssize(chosen);
  std::vector<int64_t> counts(experts);
  int64_t used = 0;
  for (const int64_t expert : chosen) {
    if (expert < 0) continue;
    TORCH_CHECK(expert < experts, "experts: a token chose number ", expert, " of ", experts);
    ++counts[expert];
    ++used;
  }

  std::vector<int64_t> next_rows(experts);
  int64_t first = 0;
  for (int64_t expert = 0; expert < experts; ++expert) {
    next_rows[expert] = first;
    if (counts[expert] > 0) blocks_.emplace_back();
    for (int64_t left = counts[expert]; left > 0;) {
      const int64_t size = choices.is_cpu() ? block_size_for(std::min(left, kLargestBlock)) : left;
      blocks_.back().push_back({expert, first, size});
      first += size;
      left -= size;
    }
  }

  const int64_t last_row = used + (choices.is_cpu() ? std::min(used, experts) * kMostFillers : 0);
  std::vector<int64_t> rows(slot_count, last_row);
  std::vector<int64_t> slots(last_row + 1, slot_count);
  std::vector<int64_t> tokens(last_row + 1);
  const int64_t active = choices.size(1);
  for (int64_t slot = 0; slot < slot_count; ++slot) {
    if (chosen[slot] < 0) continue;
    const int64_t row = rows[slot] = next_rows[chosen[slot]]++;
    slots[row] = slot;
    tokens[row] = slot / active;
  }
  for (const auto& blocks : blocks_) {
    const Block& last = blocks.back();
    std::fill(tokens.begin() + next_rows[last.expert], tokens.begin() + last.first + last.count,
              tokens[last.first]);
  }
  rows_ = tensors::from_values<int64_t>(rows, choices.device()).view(choices.sizes());
  tokens_ = tensors::from_values<int64_t>(tokens, choices.device());
  slots_ = tensors::from_values<int64_t>(slots, choices.device());
}

at::Tensor Dispatch::by_row(const at::Tensor& by_slot) const {
  return at::constant_pad_nd(by_slot.flatten(), {0, 1}).index_select(0, slots_);
}

at::Tensor Dispatch::room(const at::Tensor& like, int64_t width) const {
  auto memory = like.new_empty({tokens_.numel(), width});
  memory.select(0, -1).zero_();
  return memory;
}

void Dispatch::for_each_block(const std::function<void(const Block&)>& run) const {
  const auto run_expert = [&](size_t index) {
    for (const Block& block : blocks_[index]) run(block);
  };
  // With a thread each, a few large experts would leave many threads idle towards the end.
  const int64_t count = std::ssize(blocks_);
  const int64_t threads = cpu::thread_count();
  if (count < 2 * threads && tokens_.numel() >= count * threads * kRowsWorthAThread) {
    for (size_t index = 0; index < blocks_.size(); ++index) run_expert(index);
    return;
  }
  std::vector<double> costs;
  for (const auto& blocks : blocks_) {
    costs.push_back(
        static_cast<double>(blocks.back().first + blocks.back().count - blocks[0].first));
  }
  spread(costs, rows_.device(), run_expert);
}

}  // namespace ingot::ops
