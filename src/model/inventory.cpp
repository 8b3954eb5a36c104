#include "model/inventory.h"

#include <algorithm>
#include <cmath>

#include "model/lora.h"

namespace ingot::model {

size_t Inventory::open_unit() {
  units_.emplace_back();
  return units_.size() - 1;
}

std::vector<params::UnitSpec> Inventory::units() const {
  // Matrices come first and vectors after, so that each kind is gathered in one piece. Adapters lie
  // together, so that their gradients do.
  const auto place = [](const params::ParameterSpec& spec) {
    return spec.role == params::Role::kVector ? 2 : static_cast<int>(is_adapter(spec.name));
  };
  auto units = units_;
  for (auto& unit : units) std::ranges::stable_sort(unit, {}, place);
  return units;
}

void Inventory::list(params::ParameterSpec spec) {
  params::UnitSpec& unit = units_.back();
  if (std::ranges::count(unit, spec.name, &params::ParameterSpec::name) > 0) return;
  if (!shape_->mup.folded) spec.export_scale = 1;
  unit.push_back(std::move(spec));
}

params::Weight Inventory::tensor(params::ParameterSpec spec) {
  auto weight = store_ == nullptr ? params::Weight() : store_->master({spec.name});
  list(std::move(spec));
  return weight;
}

params::Weight Inventory::vector(std::string name, int64_t size, double start) {
  return tensor(
      {.name = std::move(name), .shape = {size}, .role = params::Role::kVector, .mean = start});
}

params::ParameterSpec Inventory::table_spec(const std::string& module, int64_t rows) const {
  return {.name = module + ".weight",
          .shape = {rows, shape_->width},
          .role = params::Role::kEmbedding,
          .deviation = shape_->init.usual,
          .cutoff = shape_->init.cutoff};
}

params::Weight Inventory::for_products(const std::string& name) const {
  return store_ == nullptr ? params::Weight() : store_->compute({name});
}

params::ParameterSpec Inventory::matrix_spec(std::string name, std::vector<int64_t> shape,
                                             double deviation) const {
  return {.name = std::move(name),
          .shape = std::move(shape),
          .deviation = deviation / std::sqrt(shape_->mup.widening),
          .cutoff = shape_->init.cutoff,
          .rate_scale = 1 / shape_->mup.widening};
}

Linear Inventory::linear(const LinearSpec& spec) {
  const std::string stack = spec.modules.size() > 1 ? spec.modules.front().name : "";
  std::vector<std::string> weights;
  std::vector<std::string> biases;
  for (const Module& module : spec.modules) {
    auto matrix = matrix_spec(weights.emplace_back(module.name + ".weight"),
                              {module.outputs, spec.inputs}, spec.deviation);
    if (spec.transposed) std::ranges::reverse(matrix.shape);
    matrix.stack = stack;
    matrix.export_scale = module.export_scale;
    list(std::move(matrix));
    if (!module.bias) continue;
    list({.name = biases.emplace_back(module.name + ".bias"),
          .shape = {module.outputs},
          .role = params::Role::kVector,
          .stack = stack.empty() ? "" : stack + " bias",
          .export_scale = module.export_scale});
  }
  Linear linear{.name = spec.modules.front().name};
  if (store_ != nullptr) {
    const auto weight = store_->compute(weights);
    linear.projection.weight = spec.transposed ? weight.transposed() : weight;
    if (!biases.empty()) linear.projection.bias = store_->master(biases);
  }
  if (spec.adapts) adapt(spec, linear);
  return linear;
}

void Inventory::adapt(const LinearSpec& spec, Linear& linear) {
  if (!shape_->lora) return;
  const LoraShape& lora = *shape_->lora;
  int64_t end = 0;
  for (const Module& module : spec.modules) {
    end += module.outputs;
    if (!adapts(lora, module.name)) continue;
    const auto [a, b] = adapter_names(module.name);
    // As peft starts them: A uniform within ±1/√inputs.
    list({.name = a,
          .shape = {lora.rank, spec.inputs},
          .deviation = 1 / std::sqrt(3.0 * static_cast<double>(spec.inputs)),
          .uniform = true});
    list({.name = b, .shape = {module.outputs, lora.rank}});
    linear.projection.adapters.push_back({.first = end - module.outputs,
                                          .a = for_products(a),
                                          .b = for_products(b),
                                          .scale = lora.scale,
                                          .dropout = {.rate = lora.dropout}});
  }
}

ops::Norm Inventory::norm(const std::string& module, int64_t width, double export_scale) {
  const NormShape& kind = shape_->norm;
  ops::Norm norm{.eps = kind.eps,
                 .type = store_ == nullptr ? at::kFloat : store_->options().compute_type,
                 .centers = kind.centers,
                 .gain_is_offset = kind.gain_is_offset};
  params::ParameterSpec spec{.name = module + ".bias",
                             .shape = {width},
                             .role = params::Role::kVector,
                             .export_scale = export_scale};
  if (kind.bias) norm.bias = tensor(spec);
  spec.name = module + ".weight";
  spec.mean = kind.gain_is_offset ? 0 : 1;
  if (kind.gain) norm.gain = tensor(spec);
  return norm;
}

ops::Norm Inventory::rms_norm(const std::string& module, int64_t width, double export_scale) {
  ops::Norm plain = norm(module, width, export_scale);
  plain.centers = false;
  return plain;
}

}  // namespace ingot::model
