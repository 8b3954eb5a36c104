#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "model/depth.h"

// How deep a recurrent model runs, in training and outside it.
namespace ingot::model {

enum class DepthSampler { kPoissonLognormal, kFixed };
enum class DepthRamp { kLinear, kOneMinusSqrt, kCosine };

inline std::vector<std::string> spellings(DepthSampler /*tag*/) {
  return {"poisson_lognormal", "fixed"};
}
inline std::vector<std::string> spellings(DepthRamp /*tag*/) {
  return {"linear", "1-sqrt", "cosine"};
}

/// A number of iterations, or a list of them.
struct Depths {
  std::vector<int64_t> values;
  bool listed = false;
};

/// The keys under `recurrence` of every command that runs a model. null is the model's own value.
struct RecurrenceUse {
  std::optional<int64_t> mean;
  std::optional<double> state_std;
  std::optional<Depths> eval;

  void describe(config::Keys& key);

  /// `eval`, or else `mean`, which must then be set.
  Depths eval_depths() const { return eval ? *eval : Depths{{mean.value()}}; }
};

/// Where the curricula stand at a step.
struct DepthTargets {
  int64_t mean;      // m
  int64_t backprop;  // b
};

struct MeanDepth {
  double iterations = 1;
  double graded = 1;
};

/// Those of a run. `mean` and `backprop` must be set before the methods are called.
struct RecurrenceConfig : RecurrenceUse {
  std::optional<int64_t> backprop;
  DepthSampler sampler = DepthSampler::kPoissonLognormal;
  double sigma = 0.5;
  int64_t draws = 1;
  config::Length warmup;
  DepthRamp warmup_shape = DepthRamp::kLinear;
  config::Length backprop_warmup;
  int64_t backprop_start = 1;
  bool throttle = false;

  void describe(config::Keys& key);

  DepthTargets targets(int64_t step, int64_t steps) const;
  /// A function of its arguments alone.
  Depth draw(DepthTargets targets, uint64_t seed, int64_t step, int64_t index) const;
  MeanDepth expected(DepthTargets targets) const;
};

/// An InputError that names the first of these keys, if there is one.
void refuse_recurrence_keys(const std::vector<std::string>& keys);

}  // namespace ingot::model

template <>
struct ingot::config::Codec<ingot::model::Depths> {
  static std::string type() { return "a whole number or a list of them"; }
  static model::Depths read(const Value& value, const std::string& key);
  static Value write(const model::Depths& depths);
};
