#pragma once

#include <span>
#include <vector>

#include "data/batch.h"
#include "model/block.h"
#include "model/executor.h"
#include "model/recompute.h"

namespace ingot::model {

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

  /// Adds the gradient of `loss.scale` times the batch's summed loss to the store. Returns
  /// HeadLoss::sums, without waiting for the device.
  at::Tensor accumulate(const data::Batch& batch, const ops::LossOptions& loss,
                        Recompute recompute);

  /// The summed cross-entropy, without gradients.
  double score(const data::Batch& batch) const;

  /// Continues the sequence in `cache`, and returns the fp32 logits [V] of the token after `ids`.
  at::Tensor next_logits(std::span<const int32_t> ids, KvCache& cache) const;

 private:
  std::vector<Segment> body(const data::Batch& batch, Recompute recompute, KvCache* cache) const;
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
