#pragma once

#include <string>
#include <vector>

#include "model/linear.h"
#include "model/shape.h"
#include "ops/norm.h"
#include "params/store.h"

namespace ingot::model {

/// One stored matrix of a projection.
struct Module {
  std::string name;
  int64_t outputs;
  bool bias = false;
  double export_scale = 1;
};

struct LinearSpec {
  std::vector<Module> modules;  // of the same input, and joined by rows; those with a bias first
  int64_t inputs;
  double deviation;
  bool transposed = false;  // a single module, stored [in, out]
  bool adapts = true;       // whether LoRA may add to it
};

/// A part of a model asks this for each of its tensors, in its constructor. Without a store the
/// inventory only lists them; with one, it hands them out. So each tensor is described once.
class Inventory {
 public:
  /// Both must outlive it. `store` may be null.
  Inventory(const Shape& shape, const params::Store* store) : shape_(&shape), store_(store) {}

  const Shape& shape() const { return *shape_; }

  /// What follows belongs to a new unit, whose index this returns.
  size_t open_unit();
  std::vector<params::UnitSpec> units() const;

  void list(params::ParameterSpec spec);
  /// Lists it, and gives it as it is trained, for lookups and for coefficients.
  params::Weight tensor(params::ParameterSpec spec);
  params::Weight vector(std::string name, int64_t size, double start);
  /// [rows, D].
  params::ParameterSpec table_spec(const std::string& module, int64_t rows) const;
  /// In the compute type, of a tensor that has been listed.
  params::Weight for_products(const std::string& name) const;

  Linear linear(const LinearSpec& spec);
  /// Its output has the compute type. Asking twice gives the same weights.
  ops::Norm norm(const std::string& module, int64_t width, double export_scale = 1);
  /// The same for a norm inside a branch, which never centres.
  ops::Norm rms_norm(const std::string& module, int64_t width, double export_scale = 1);

 private:
  params::ParameterSpec matrix_spec(std::string name, std::vector<int64_t> shape,
                                    double deviation) const;
  void adapt(const LinearSpec& spec, Linear& linear);

  const Shape* shape_;
  const params::Store* store_;
  std::vector<params::UnitSpec> units_;
};

}  // namespace ingot::model
