#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/random.h"
#include "ops/op_set.h"
#include "optim/hyper.h"

namespace ingot::optim {

using Dims = std::vector<int64_t>;
using State = std::map<std::string, at::Tensor>;

/// A buffer that an algorithm keeps for a tensor. It starts at zero, and is checkpointed.
struct StateSpec {
  std::string name;
  Dims shape;
  config::Auto<StateType> type;  // auto is that of the weights
  bool on_host = false;          // also while it is used
};

/// The first moment, which is not kept if it would not remember anything.
inline constexpr const char* kMomentum = "m";
std::vector<StateSpec> momentum_state(const Dims& shape, const Hyper& hyper, double beta);

/// One update of one tensor.
struct Update {
  const Hyper& hyper;
  const ops::OpSet& ops;
  Random random;       // of this tensor and step
  int64_t size;        // of the whole tensor
  int64_t count;       // of its updates, this one included
  int64_t step;        // of the schedule
  int64_t steps;       // the schedule's length
  double rate_factor;  // the schedule's
  double grad_scale;   // of clipping and normalising
  double averaging_share = 0;
  std::array<double, 2> sums{};  // of `measure`, over the whole tensor

  double lr() const { return hyper.lr.value() * rate_factor; }
};

/// Flat fp32 buffers of any part of a tensor.
struct Span {
  params::Buffers buffers;
  State state;

  /// Undefined if there is none.
  at::Tensor find(const std::string& name) const;
};

/// Schedule-free's buffer in a Span.
inline constexpr const char* kIterate = "z";
/// A step along a direction, with the wrappers of this update. Usually `decay` is lr ·
/// weight_decay.
ops::Descent descent_of(const Span& span, const Update& update, double step, double decay);

/// The arguments of `Algorithm::direction`.
struct Whole {
  at::Tensor grad;
  State state;
  const Update* update;
};

/// An update rule. It knows nothing of models, schedules, ranks, bf16 or checkpoints.
struct Algorithm {
  std::string name;
  /// Those of Hyper that it reads, other than the ones that work under any algorithm.
  std::vector<std::string> keys;
  /// For fresh weights, from AdamW's rate at this width.
  std::function<double(double adamw_rate)> default_rate;
  double eps = 1e-8;
  double weight_decay = 0.1;
  bool nesterov = false;
  /// Its steps are about as large in each element as Adam's, so muP's rule holds for its rate.
  bool adam_like = true;
  /// Otherwise AdamW takes the embedding, the head and all that is no matrix.
  bool takes_all = true;

  /// An InputError, under the key `prefix`, if its keys clash; a warning if one silences another.
  /// Optional.
  void (*check)(const Hyper& hyper, const std::string& prefix) = nullptr;
  std::vector<StateSpec> (*state)(const Dims& shape, const Hyper& hyper);

  /// An elementwise rule runs wherever the elements are. It reads the gradient times `grad_scale`,
  /// and moves the weights. `measure` is optional, comes first and changes nothing; it returns fp64
  /// [2], or nothing if these keys need no sums.
  at::Tensor (*measure)(const Span& span, const Update& update) = nullptr;
  void (*apply)(const Span& span, const Update& update) = nullptr;

  /// Any other rule runs on one rank, which has all of its state. It gets the whole gradient, which
  /// is already scaled and may be overwritten, and returns the direction. All is in fp32.
  at::Tensor (*direction)(const at::Tensor& grad, const State& state,
                          const Update& update) = nullptr;
  /// The same for several tensors in batched products, since one would leave most of a GPU idle.
  /// Optional.
  ops::Tensors (*directions)(const std::vector<Whole>& tensors) = nullptr;
  /// Roughly its FLOPs in a step, to share out the tensors.
  double (*cost)(const Dims& shape, const Hyper& hyper) = nullptr;

  bool is_elementwise() const { return apply != nullptr; }
};

Algorithm adamw();
Algorithm ellis();
Algorithm muon();
Algorithm kron();
Algorithm shampoo();
Algorithm caspr();
/// One of `extend::added_optimizers`.
Algorithm added_algorithm(extend::Instance instance);

const std::vector<Algorithm>& algorithms();
const Algorithm& algorithm_named(const std::string& name);

/// `shared`, and the keys that `describe` declares under `prefix`.
template <class Section>
std::vector<std::string> keys_of(std::vector<std::string> shared, const std::string& prefix = "") {
  Section section;
  for (const auto& key : config::Keys::of(section).list()) shared.push_back(prefix + key.name);
  return shared;
}

/// AdamW's two moments, for the rules that share them.
std::vector<StateSpec> adam_state(const Dims& shape, const Hyper& hyper);
double bias_correction(double beta, int64_t count);

}  // namespace ingot::optim
