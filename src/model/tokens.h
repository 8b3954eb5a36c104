#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/batch.h"
#include "model/rope.h"
#include "model/window.h"
#include "ops/op_set.h"

namespace ingot::model {

/// What a decoder remembers of one sequence.
struct KvCache {
  std::vector<ops::KvSlot> slots;  // one for each time that a block runs
  int64_t length = 0;
  int32_t last_id = 0;

  /// A copy that can go on by itself.
  KvCache fork() const;
};

/// The next tokens of the sequence in a cache.
struct Continuation {
  std::span<const int32_t> ids;
  KvCache* cache;
};

/// The N tokens of a pass, and which of them attend to which.
class Tokens {
 public:
  static Tokens of_rows(const data::Batch& batch, Window window, at::Device device);
  /// Advances the caches, whose slots attention then fills.
  static Tokens of_continuations(std::span<const Continuation> sequences, at::Device device);
  /// With `share`, a beginning that several sequences have is there once.
  static Tokens of_sequences(const std::vector<std::span<const int32_t>>& sequences, bool share,
                             at::Device device);

  int64_t count() const { return std::ssize(ids_); }
  at::Device device() const { return device_; }
  const std::vector<int32_t>& positions() const { return positions_; }
  /// Of `of_sequences`: which of the N each of their tokens is, sequence after sequence.
  const std::vector<int32_t>& places() const { return places_; }

  /// [N] int64, on the device. A sequence's first token is its own predecessor.
  at::Tensor id_tensor() const { return on_device(ids_); }
  at::Tensor previous_id_tensor() const { return on_device(previous_ids_); }
  at::Tensor position_tensor() const { return on_device(positions_); }

  /// [N, 1] bool; undefined if there is none.
  const at::Tensor& padding() const { return padding_; }

  ops::Angles angles(const Rope& rope) const;

  /// `window` is the layer's own, and `slot` its place in a cache.
  at::Tensor attend(const ops::OpSet& ops, const ops::Qkv& qkv,
                    const ops::AttentionOptions& options, int64_t window, size_t slot) const;

 private:
  explicit Tokens(at::Device device) : device_(device) {}

  void append(int32_t id, int32_t previous_id, int64_t position, int64_t length);
  at::Tensor on_device(const std::vector<int32_t>& values) const;
  at::Tensor attend_cached(const ops::OpSet& ops, const ops::Qkv& qkv,
                           const ops::AttentionOptions& options, int64_t window, size_t slot) const;

  at::Device device_;
  std::vector<int32_t> ids_;
  std::vector<int32_t> previous_ids_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> lengths_;  // of each token's sequence
  at::Tensor padding_;
  std::optional<ops::Mask> mask_;
  std::vector<Continuation> cached_;
  std::vector<int32_t> places_;
  at::Tensor spread_;  // `places_`, if any token is shared
  at::Tensor gather_;  // the first index in `places_` of each of the N
};

}  // namespace ingot::model
