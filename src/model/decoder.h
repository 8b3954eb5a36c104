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

/// How one micro-batch is trained on.
struct Training {
  ops::LossOptions loss;
  Recompute recompute;
  bool last_pass = true;  // of the step
  ActivationSizes* sizes = nullptr;
};

/// The language model: an embedding, blocks, and a head. It owns its parameters.
///
/// The ranks of a replica make the same number of passes, with a batch of no rows if need be.
class Decoder {
 public:
  static std::vector<params::UnitSpec> parameters(const Shape& shape);

  /// The weights are unset: initialise or fill the store.
  Decoder(const Shape& shape, const ops::Runtime& runtime, const parallel::Groups& groups = {},
          const parallel::ParallelConfig& layout = {});

  const Shape& shape() const { return shape_; }
  const params::Store& store() const { return store_; }

  void train_all_but(const params::Names& frozen);

  /// Adds the gradient of `loss.scale` times the batch's summed loss to the store. Returns
  /// HeadLoss::sums, without waiting for the device.
  at::Tensor accumulate(const data::Batch& batch, const Training& training);

  /// The summed cross-entropy, without gradients.
  double score(const data::Batch& batch) const;
  int64_t scoring_chunk;  // tokens whose logits then exist at once

  /// Continues the sequence in `cache`, and returns the fp32 logits [V] of the token after `ids`.
  at::Tensor next_logits(std::span<const int32_t> ids, KvCache& cache) const;

 private:
  void bind();
  /// The segments with nothing to run; then with all but the head; then with the loss too.
  std::vector<Segment> outline() const;
  std::vector<Segment> body(const data::Batch& batch, const Training& training,
                            KvCache* cache) const;
  std::vector<Segment> loss_pass(const data::Batch& batch, const Training& training) const;
  at::Tensor head_input(const at::Tensor& stream) const;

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
