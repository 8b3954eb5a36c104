#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/batch.h"
#include "model/depth.h"
#include "model/executor.h"
#include "model/pass.h"
#include "model/recompute.h"
#include "model/shape.h"

namespace ingot::model {

class Network;
struct Route;

/// How one micro-batch is trained on.
struct Training {
  ops::LossOptions loss;
  Recompute recompute;
  bool last_pass = true;  // of the step
  ActivationSizes* sizes = nullptr;
  Balance* balance = nullptr;  // of the step, if the model has experts
  /// For each row, what its dropout and its first state are drawn from. Empty turns dropout off.
  std::vector<Random> row_noise;
  Depth depth;
};

/// A context and its ending, whose tokens begin at `first`. That is at least 1.
struct Ending {
  std::vector<int32_t> ids;
  int64_t first;
};

/// The language model. It owns its parameters.
///
/// All ranks make the same number of passes, at the same depth, with no tokens if need be. Those of
/// a tensor group give the same tokens, and get the same results.
class Decoder {
 public:
  static std::vector<params::UnitSpec> parameters(const Shape& shape);

  /// The weights are unset: initialise or fill the store.
  Decoder(Shape shape, const ops::Runtime& runtime, const parallel::Groups& groups = {},
          const parallel::ParallelConfig& layout = {});
  ~Decoder();

  const Shape& shape() const { return shape_; }
  const params::Store& store() const { return store_; }

  void train_all_but(const params::Names& frozen);

  /// Until the next call, rows are seen through this window, and all passes turn by these ropes.
  void set_window(Window window, std::vector<Rope> ropes);

  /// Adds the gradient of `loss.scale` times the batch's summed loss to the store. Returns
  /// HeadLoss::sums, without waiting for the device.
  at::Tensor accumulate(const data::Batch& batch, const Training& training);

  /// Only routes the batch as `accumulate` will, for the balance to count.
  void look_ahead(const data::Batch& batch, const Training& training) const;

  /// The summed cross-entropy, without gradients.
  double score(const data::Batch& batch) const;
  /// The same of each ending. Beginnings that several have in common are computed once.
  std::vector<double> score_endings(std::span<const Ending> endings) const;

  /// Continues each sequence by at least one token, and returns the fp32 logits [S, V] of the next.
  at::Tensor next_logits(std::span<const Continuation> sequences) const;
  /// [V], of one sequence.
  at::Tensor next_logits(std::span<const int32_t> ids, KvCache& cache) const;

  // Settings of the passes without gradients.
  int64_t scoring_chunk;  // tokens whose logits exist at once
  uint64_t seed = 0;      // of a recurrent model's first state
  /// Of a recurrent model's core. It must stay the same for as long as a cache is in use.
  mutable int64_t iterations = 1;

 private:
  enum class Goal { kLoss, kGradient, kRoutes };

  Signals run(const Tokens& tokens, Route route, const Training* training = nullptr,
              bool backward = false) const;
  Signals run_on_rows(const data::Batch& batch, const Training* training, Goal goal) const;

  Shape shape_;
  const ops::OpSet* ops_;
  params::Store store_;
  std::unique_ptr<const Network> network_;
  Window window_;
};

}  // namespace ingot::model
