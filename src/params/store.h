#pragma once

#include <map>
#include <string>
#include <vector>

#include "params/spec.h"
#include "params/weight.h"

namespace ingot::params {

/// Aligned views of the same parameters.
struct Buffers {
  at::Tensor master;   // what is trained and saved
  at::Tensor compute;  // what products read: `master` itself, or a rounded copy
  at::Tensor grad;     // of the type of `master`; undefined when not training

  /// Of flat buffers: as many elements from `offset` on as `shape` has, in that shape.
  Buffers view(int64_t offset, at::IntArrayRef shape) const;
};

struct Parameter {
  ParameterSpec spec;
  size_t unit;
  int64_t offset;  // in its unit
  Buffers buffers;
};

struct StoreOptions {
  at::Device device;
  at::ScalarType compute_type;
  bool training;
  at::ScalarType weight_type = at::kFloat;  // or the compute type
};

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// A model's parameters, in one flat buffer per unit.
class Store {
 public:
  /// The weights are unset until `initialize` or `fill`.
  Store(const std::vector<UnitSpec>& units, const StoreOptions& options);

  const StoreOptions& options() const { return options_; }
  const std::vector<Buffers>& units() const { return units_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  NamedTensors named_weights() const;

  /// As trained, for norms, biases and lookups; and in the compute type, for products. Several
  /// names must be neighbours in a unit, and come stacked by rows. A name that is absent gives no
  /// weight.
  Weight master(const std::vector<std::string>& names) const;
  Weight compute(const std::vector<std::string>& names) const;

  /// Draws fresh weights. Each depends only on the seed, its tensor's name and its index.
  void initialize(uint64_t seed);
  /// Sets the weights by calling `read(spec, master)` for each parameter.
  void fill(const std::function<void(const ParameterSpec&, const at::Tensor&)>& read);

  /// A unit's gradient has memory only from `hold_gradient`, which zeroes it if it had none, until
  /// `drop_gradients`. Its views outlast that, but must not be touched meanwhile. So the backward
  /// pass puts gradients where activations have just been.
  void hold_gradient(size_t unit) const;
  void drop_gradients() const;
  size_t unit_of(const std::string& name) const { return parameters_[index_.at(name)].unit; }

 private:
  Buffers stacked(const std::vector<std::string>& names) const;

  StoreOptions options_;
  std::vector<Buffers> units_;
  std::vector<Parameter> parameters_;
  std::map<std::string, size_t> index_;
};

}  // namespace ingot::params
