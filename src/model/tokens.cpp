#include "model/tokens.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <algorithm>
#include <map>

#include "params/tensors.h"

namespace ingot::model {

KvCache KvCache::fork() const {
  KvCache copy = *this;
  for (ops::KvSlot& slot : copy.slots) {
    if (!slot.keys.defined()) continue;
    slot.keys = slot.keys.clone();
    slot.values = slot.values.clone();
  }
  return copy;
}

void Tokens::append(int32_t id, int32_t previous_id, int64_t position, int64_t length) {
  ids_.push_back(id);
  previous_ids_.push_back(position == 0 ? id : previous_id);
  positions_.push_back(static_cast<int32_t>(position));
  lengths_.push_back(static_cast<int32_t>(length));
}

at::Tensor Tokens::on_device(const std::vector<int32_t>& values) const {
  return tensors::from_values<int32_t>(values, device_).to(at::kLong);
}

Tokens Tokens::of_rows(const data::Batch& batch, Window window, at::Device device) {
  Tokens tokens(device);
  const int64_t count = std::ssize(batch.inputs);
  std::vector<int32_t> reach = batch.positions;
  int64_t end = 0;  // of the current sequence
  for (int64_t token = 0; token < count; ++token) {
    if (token == end) {
      ++end;
      while (end % batch.length != 0 && batch.positions[end] != 0) ++end;
    }
    tokens.append(batch.inputs[token], batch.inputs[std::max<int64_t>(token - 1, 0)],
                  batch.positions[token], batch.positions[end - 1] + 1);
    if (window.block > 0) {
      reach[token] =
          std::min(reach[token], static_cast<int32_t>(token % batch.length % window.block));
    }
  }
  tokens.mask_.emplace(reach, batch.rows, device, window.keys);
  if (!batch.filled.empty() && std::ranges::min(batch.filled) < batch.length) {
    tokens.padding_ =
        (tensors::indices(batch.length, device) >= tokens.on_device(batch.filled).unsqueeze(1))
            .view({-1, 1});
  }
  return tokens;
}

Tokens Tokens::of_continuations(std::span<const Continuation> sequences, at::Device device) {
  Tokens tokens(device);
  tokens.cached_.assign(sequences.begin(), sequences.end());
  for (const auto& [ids, cache] : sequences) {
    const int64_t length = cache->length + std::ssize(ids);
    for (const int32_t id : ids) {
      tokens.append(id, std::exchange(cache->last_id, id), cache->length++, length);
    }
  }
  return tokens;
}

Tokens Tokens::of_sequences(const std::vector<std::span<const int32_t>>& sequences, bool share,
                            at::Device device) {
  Tokens tokens(device);
  // A tree of beginnings: from a token's place and the next id to that one's place.
  std::map<std::pair<int32_t, int32_t>, int32_t> tree;
  std::vector<int32_t> positions;
  std::vector<int32_t> firsts;
  for (const auto ids : sequences) {
    if (!share) tree.clear();
    int32_t place = -1;
    for (int32_t position = 0; position < std::ssize(ids); ++position) {
      const auto [entry, is_new] =
          tree.try_emplace({place, ids[position]}, static_cast<int32_t>(tokens.count()));
      if (is_new) {
        tokens.append(ids[position], ids[std::max(position - 1, 0)], position, std::ssize(ids));
        firsts.push_back(static_cast<int32_t>(positions.size()));
      }
      place = entry->second;
      tokens.places_.push_back(place);
      positions.push_back(position);
    }
  }
  tokens.mask_.emplace(positions, 1, device);
  if (firsts.size() < positions.size()) {
    tokens.spread_ = tokens.on_device(tokens.places_);
    tokens.gather_ = tokens.on_device(firsts);
  }
  return tokens;
}

ops::Angles Tokens::angles(const Rope& rope) const {
  std::vector<float> frequencies = rope.frequencies;
  if (rope.depends_on_length()) {
    frequencies.clear();
    std::map<int32_t, std::vector<float>> by_length;
    for (const int32_t length : lengths_) {
      std::vector<float>& own = by_length[length];
      if (own.empty()) own = rope.frequencies_for(length);
      frequencies.insert(frequencies.end(), own.begin(), own.end());
    }
  }
  // Rows repeat their positions, and looking one up costs less than its sines.
  const int64_t longest = std::ranges::max(positions_) + 1;
  const bool looks_up = !rope.depends_on_length() && longest < count();
  const auto angles =
      (looks_up ? tensors::indices(longest, device_) : position_tensor())
          .to(at::kFloat)
          .view({-1, 1}) *
      tensors::from_values<float>(frequencies, device_).view({-1, std::ssize(rope.frequencies)});
  const auto by_token = [&](const at::Tensor& values) {
    values.mul_(rope.amplitude);
    return looks_up ? values.index_select(0, position_tensor()) : values;
  };
  return {by_token(angles.cos()), by_token(angles.sin()), rope.interleaved};
}

at::Tensor Tokens::attend_cached(const ops::OpSet& ops, const ops::Qkv& qkv,
                                 const ops::AttentionOptions& options, int64_t window,
                                 size_t slot) const {
  ops::Tensors parts;
  int64_t first = 0;
  for (const auto& [ids, cache] : cached_) {
    const auto own = [&, size = std::ssize(ids)](const at::Tensor& x) {
      return size == count() ? x : x.narrow(0, first, size);
    };
    cache->slots.resize(std::max(cache->slots.size(), slot + 1));
    parts.push_back(ops.cached_attention({own(qkv.q), own(qkv.k), own(qkv.v)}, options, window,
                                         cache->slots[slot]));
    first += std::ssize(ids);
  }
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

at::Tensor Tokens::attend(const ops::OpSet& ops, const ops::Qkv& qkv,
                          const ops::AttentionOptions& options, int64_t window, size_t slot) const {
  if (!mask_) return attend_cached(ops, qkv, options, window, slot);
  if (!spread_.defined()) return ops.attention(qkv, options, mask_->within(window));
  const auto spread = [&](const at::Tensor& x) { return x.index_select(0, spread_); };
  return ops
      .attention({spread(qkv.q), spread(qkv.k), spread(qkv.v)}, options, mask_->within(window))
      .index_select(0, gather_);
}

}  // namespace ingot::model
