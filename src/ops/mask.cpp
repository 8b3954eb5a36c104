#include "ops/mask.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "params/tensors.h"

namespace ingot::ops {
namespace {

Spans find_spans(std::span<const int32_t> positions, int64_t length, at::Device device) {
  const int64_t tokens = std::ssize(positions);
  const auto opens = [&](int64_t token) { return token % length == 0 || positions[token] == 0; };
  std::vector<int32_t> starts;
  std::vector<uint8_t> alone(tokens);
  bool joined = false;
  for (int64_t token = 0; token < tokens; ++token) {
    if (!opens(token)) continue;
    alone[token] = opens(token + 1) ? 1 : 0;
    if (token % length != 0 && alone[token] != 0 && alone[token - 1] != 0) {
      joined = true;
    } else {
      starts.push_back(static_cast<int32_t>(token));
    }
  }
  starts.push_back(static_cast<int32_t>(tokens));

  Spans spans{.starts = tensors::from_values<int32_t>(starts, device)};
  for (size_t span = 1; span < starts.size(); ++span) {
    spans.longest = std::max<int64_t>(spans.longest, starts[span] - starts[span - 1]);
  }
  if (joined) spans.alone = tensors::from_bytes(alone.data(), {tokens}, at::kBool, device);
  return spans;
}

}  // namespace

Mask::Mask(std::span<const int32_t> positions, int64_t rows, at::Device device, int64_t window)
    : host_positions_(tensors::from_values(positions, at::kCPU).view({rows, -1})),
      positions_(tensors::from_values(positions, device).view({rows, -1})),
      window_(window),
      spans_(find_spans(positions, length(), device)) {}

Mask Mask::within(int64_t window) const {
  Mask narrower = *this;
  if (window_ == 0 || (window > 0 && window < window_)) narrower.window_ = window;
  return narrower;
}

int64_t Mask::first_key(int64_t query) const {
  const int64_t behind = host_positions_.select(1, query).max().item<int32_t>();
  return query - (window_ > 0 ? std::min(behind, window_ - 1) : behind);
}

int64_t Mask::visible_pairs() const {
  return host_positions_.add(1).clamp_max(window_ > 0 ? window_ : length()).sum().item<int64_t>();
}

at::Tensor Mask::hidden(const at::Tensor& queries, const at::Tensor& keys) const {
  auto reach = positions_.index_select(1, queries);
  if (window_ > 0) reach = reach.clamp_max(window_ - 1);
  const auto behind = queries.unsqueeze(1) - keys;
  return (behind > reach.unsqueeze(2)).logical_or(behind < 0);
}

}  // namespace ingot::ops
