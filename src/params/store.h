#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "params/parameter.h"
#include "params/weight.h"

namespace ingot::params {

/// A model's parameters, of which this rank may keep only a part. Its state is in tensors, so
/// methods that change only those are const.
class Store {
 public:
  /// The weights are unset until `initialize` or `fill`, and none is trained.
  Store(const std::vector<UnitSpec>& units, StoreOptions options);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  const StoreOptions& options() const { return options_; }
  Unit& unit(size_t index) const { return *units_[index]; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Parameter& parameter(const std::string& name) const { return parameters_[index_.at(name)]; }
  /// This rank's share of a checkpoint.
  std::vector<Slice> weights_to_save() const;

  /// Gives gradients to all tensors but these. Weights that were handed out earlier have stale
  /// ones.
  void train_all_but(const Names& frozen);

  /// For ops, of this rank's parts. As trained, for norms, biases and lookups; and in the compute
  /// type, for products. Several names must be neighbours of one stack, and come joined by rows. A
  /// name that is absent gives no weight.
  Weight master(const std::vector<std::string>& names) const;
  Weight compute(const std::vector<std::string>& names) const;

  /// Draws fresh weights. Each depends only on the seed, its tensor's name and its index.
  void initialize(uint64_t seed) const;
  /// The same for one parameter, within `fill`.
  static void draw(const Parameter& parameter, uint64_t seed);
  /// Calls `write` for each parameter, to set its kept masters.
  void fill(const std::function<void(const Parameter&)>& write) const;

  /// Some of a parameter's masters, on the first rank; undefined on the others. All ranks call it.
  at::Tensor collect(const Parameter& parameter, Range range) const;

  /// Frees whatever has been gathered, which an update is about to make stale.
  void release_weights() const;
  /// A gradient gets its memory anew when the backward pass reaches its unit, where activations
  /// have just been.
  void drop_gradients() const;

 private:
  void add_unit(const UnitSpec& whole);
  Weight joined(const std::vector<std::string>& names,
                at::Tensor (Unit::*values)(Range) const) const;

  StoreOptions options_;
  std::vector<std::unique_ptr<Unit>> units_;
  std::vector<Parameter> parameters_;
  std::map<std::string, size_t> index_;
};

}  // namespace ingot::params
