#pragma once

#include <string>
#include <vector>

#include "model/linear.h"
#include "model/shape.h"
#include "ops/norm.h"
#include "params/store.h"

namespace ingot::model {

using params::Section;

/// A width that a tensor group does not cut, one that it cuts anywhere, and a path's heads.
inline Section uncut(int64_t size) { return {size, 1}; }
inline Section channels(int64_t size) { return {size, size}; }
inline Section by_heads(const Shape& shape, Path path) {
  return {shape.width_of(path), shape.heads_of(path)};
}

/// One stored matrix of a projection.
struct Module {
  std::string name;
  std::vector<Section> outputs;
  bool bias = false;
  double export_scale = 1;
  double deviation_factor = 1;
};

/// At most one side is cut. Where that is the input, a rank gives a term of the output.
struct LinearSpec {
  std::vector<Module> modules;  // of the same input, and joined by rows; those with a bias first
  Section inputs;
  double deviation;
  bool transposed = false;  // a single module, stored [in, out]
  bool adapts = true;       // whether LoRA may add to it
  std::optional<params::ExpertIndex> expert;
};

/// A part of a model asks this for each of its tensors, in its constructor. Without a store the
/// inventory only lists them; with one, it hands out what this rank has of them. So each tensor is
/// described once.
class Inventory {
 public:
  /// Both must outlive it. `store` may be null.
  Inventory(const Shape& shape, const params::Store* store) : shape_(&shape), store_(store) {}

  const Shape& shape() const { return *shape_; }
  const parallel::Groups& groups() const;
  /// What this rank has of it.
  params::Range own(Section section) const;

  /// What follows belongs to a new unit, whose index this returns. Experts and statistics get units
  /// of their own, right after it.
  size_t open_unit();
  size_t unit_count() const { return units_.size(); }
  std::vector<params::UnitSpec> units() const;

  void list(params::ParameterSpec spec);
  /// Lists it, and gives it as it is trained, for lookups and for coefficients.
  params::Weight tensor(params::ParameterSpec spec);
  params::Weight vector(std::string name, Section size, double start);
  /// [rows, D].
  params::ParameterSpec table_spec(const std::string& module, Section rows) const;
  params::ParameterSpec matrix_spec(std::string name, std::vector<int64_t> shape,
                                    double deviation) const;
  /// In the compute type, of a tensor that has been listed.
  params::Weight for_products(const std::string& name) const;

  Linear linear(const LinearSpec& spec);
  /// Its output has the compute type. Asking twice gives the same weights.
  ops::Norm norm(const std::string& module, Section width, double export_scale = 1);
  /// The same for a norm inside a branch, which never centres.
  ops::Norm rms_norm(const std::string& module, Section width, double export_scale = 1);

 private:
  void adapt(const LinearSpec& spec, Linear& linear);
  void list_of(const LinearSpec& linear, params::ParameterSpec spec);

  const Shape* shape_;
  const params::Store* store_;
  std::vector<params::UnitSpec> units_;
  size_t open_ = 0;
  params::Names listed_;
};

/// Leaves a tensor whole if no section has more than one block.
params::Split split_on(int64_t axis, std::vector<Section> sections);

}  // namespace ingot::model
