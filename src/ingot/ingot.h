#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// ingot's only public header: a program of one's own that is ingot, with more optimizers and with
// changes to the attention scores. Later versions only add to it. docs/extending.md is its guide.
namespace ingot {

/// The range of a number. The methods chain.
class KeyLimits {
 public:
  virtual ~KeyLimits() = default;

  virtual KeyLimits& at_least(double bound) = 0;
  virtual KeyLimits& above(double bound) = 0;
  virtual KeyLimits& at_most(double bound) = 0;
  virtual KeyLimits& below(double bound) = 0;
};

/// Binds config keys to fields, whose first values are the defaults. A name has lower-case letters,
/// digits and underscores, and starts with a letter.
class KeyList {
 public:
  virtual ~KeyList() = default;

  virtual KeyLimits& operator()(const std::string& name, double& field, std::string help) = 0;
  virtual KeyLimits& operator()(const std::string& name, int64_t& field, std::string help) = 0;
  virtual void operator()(const std::string& name, bool& field, std::string help) = 0;
  /// Without `choices`, it takes any text.
  virtual void operator()(const std::string& name, std::string& field, std::string help,
                          std::vector<std::string> choices) = 0;
};

/// Its fields are its keys, and it has no other state: ingot copies it freely, and calls its const
/// methods from several threads at once.
class Extension {
 public:
  virtual ~Extension() = default;

  virtual void describe(KeyList& /*key*/) {}
};

/// A tensor that an optimizer keeps for a weight. It starts at zero, and is checkpointed.
struct StateBuffer {
  std::string name;  // any but "z" and "carry"; optim.momentum_dtype applies to "m"
  std::vector<int64_t> shape;
};

/// One update of one weight. Its tensors are fp32, and on the weight's device.
class WeightUpdate {
 public:
  virtual ~WeightUpdate() = default;

  /// Summed over all ranks, and clipped. It may be overwritten.
  virtual at::Tensor grad() const = 0;
  /// One of `UpdateRule::buffers`, to be changed in place.
  virtual at::Tensor state(const std::string& name) const = 0;
  /// Of this weight's updates, this one included.
  virtual int64_t count() const = 0;
};

/// An optimizer. ingot adds the rate, its schedule, weight decay, groups, ranks and checkpoints.
class UpdateRule : public Extension {
 public:
  virtual std::vector<StateBuffer> buffers(at::IntArrayRef /*weight_shape*/) const { return {}; }
  /// In the gradient's shape. The weight then moves by -lr · (direction + weight_decay · weight).
  virtual at::Tensor direction(const WeightUpdate& update) const = 0;
};

struct OptimizerTraits {
  /// Each element is updated alone, and every buffer has the weight's shape. The rule then gets
  /// flat pieces, on whichever rank holds them. Otherwise it gets whole tensors, each on one rank.
  bool elementwise = false;
  /// AdamW takes the embedding, the head and all that is no matrix.
  bool matrices_only = false;
  /// optim.lr=auto is this multiple of AdamW's rate.
  double rate = 1;
  /// What optim.weight_decay=auto stands for.
  double weight_decay = 0.1;
  /// Its steps are about as large in each element as Adam's, so muP scales its rate as Adam's.
  bool adam_like = true;
};

/// Where scores [B, H, Q, S] lie: B rows, H query heads, Q queries and S keys. They are a part of a
/// layer's scores, with all keys that these queries see. Each tensor broadcasts against them.
struct ScorePlaces {
  at::Tensor head;      // [1, H, 1, 1]  int64: its number in the whole model, from 0
  at::Tensor position;  // [B, 1, Q, 1]  int64: how many tokens of its sequence precede the query
  at::Tensor distance;  // [1, 1, Q, S]  int64: how far the key is behind the query; 0 if ahead
  at::Tensor visible;   // [B, 1, Q, S]  bool: whether the query sees the key
  int64_t heads = 0;    // of the whole model
  int64_t layer = 0;    // from 0
};

/// A change to attention's scores: after their scale and soft cap, before the mask and the softmax.
class ScoreChange : public Extension {
 public:
  /// From fp32 scores to new ones of the same shape, in ATen ops, which autograd differentiates. It
  /// runs again in the backward pass, so it draws no random number and leaves its input as it is.
  virtual at::Tensor forward(const at::Tensor& scores, const ScorePlaces& places) const = 0;
};

/// Not public.
namespace detail {

using CopyExtension = std::shared_ptr<Extension> (*)(const Extension&);

template <class T>
std::shared_ptr<Extension> copy_extension(const Extension& original) {
  return std::make_shared<T>(static_cast<const T&>(original));
}

void add_optimizer(const std::string& name, const UpdateRule& defaults, CopyExtension copy,
                   const OptimizerTraits& traits);
void add_score_change(const std::string& name, const ScoreChange& defaults, CopyExtension copy);

}  // namespace detail

/// Makes `optim.name=NAME` choose this UpdateRule. Its keys are `optim.NAME.*`.
template <class Rule>
void add_optimizer(const std::string& name, const OptimizerTraits& traits = {}) {
  detail::add_optimizer(name, Rule(), detail::copy_extension<Rule>, traits);
}

/// Makes `model.score_change=NAME` choose this ScoreChange. Its keys are `model.NAME.*`.
template <class Change>
void add_score_change(const std::string& name) {
  detail::add_score_change(name, Change(), detail::copy_extension<Change>);
}

/// Runs ingot's command line with all that has been added, and ends the process with its status.
[[noreturn]] void run_command_line(int argc, char** argv);

}  // namespace ingot
