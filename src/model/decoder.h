#pragma once

#include <span>
#include <vector>

#include "data/batch.h"
#include "model/block.h"
#include "model/executor.h"

namespace ingot::model {

/// Over the counted targets of some batches. They stay on the device, which only reading waits for.
class LossSums {
 public:
  LossSums() = default;
  explicit LossSums(at::Tensor sums) : sums_(std::move(sums)) {}

  LossSums& operator+=(const LossSums& other);
  double cross_entropy() const;
  double z_loss() const;

 private:
  at::Tensor sums_;
};

/// What a decoder remembers of one sequence.
struct KvCache {
  std::vector<ops::KvSlot> slots;
  int64_t length = 0;
};

/// The language model: an embedding, blocks, and a head. It owns its parameters.
class Decoder {
 public:
  static std::vector<params::UnitSpec> parameters(const Shape& shape);

  /// The weights are unset: initialise or fill the store.
  Decoder(const Shape& shape, const ops::Runtime& runtime, bool training);

  const Shape& shape() const { return shape_; }
  const ops::OpSet& ops() const { return *ops_; }
  params::Store& store() { return store_; }
  const params::Store& store() const { return store_; }

  /// Adds the gradient of `loss.scale` times the batch's summed loss to the store.
  LossSums accumulate(const data::Batch& batch, const ops::LossOptions& loss, bool recompute);

  /// The summed cross-entropy, without gradients.
  double score(const data::Batch& batch) const;

  /// Continues the sequence in `cache`, and returns the fp32 logits [V] of the token after `ids`.
  at::Tensor next_logits(std::span<const int32_t> ids, KvCache& cache) const;

 private:
  std::vector<Segment> body(const data::Batch& batch, bool recompute, KvCache* cache) const;
  std::vector<size_t> head_units() const;
  Segment loss_segment(const data::Batch& batch, const ops::LossOptions& loss) const;

  Shape shape_;
  const ops::OpSet* ops_;
  params::Store store_;
  at::Tensor frequencies_;
  params::Weight embedding_;
  std::vector<Block> blocks_;
  ops::RmsNorm final_norm_;
  params::Weight head_;
};

}  // namespace ingot::model
