#include "model/inventory.h"

#include <algorithm>
#include <cmath>

#include "model/lora.h"
#include "params/split.h"

namespace ingot::model {
namespace {

int64_t total_size(const std::vector<Section>& sections) {
  int64_t size = 0;
  for (const Section section : sections) size += section.size;
  return size;
}

}  // namespace

params::Split split_on(int64_t axis, std::vector<Section> sections) {
  if (std::ranges::max(sections, {}, &Section::blocks).blocks == 1) return {};
  return {axis, std::move(sections)};
}

const parallel::Groups& Inventory::groups() const {
  static const parallel::Groups alone;
  return store_ == nullptr ? alone : store_->options().groups;
}

params::Range Inventory::own(Section section) const {
  return params::part_of(section, groups().tensor->rank(), groups().tensor->size());
}

size_t Inventory::open_unit() {
  open_ = units_.size();
  units_.emplace_back();
  return open_;
}

std::vector<params::UnitSpec> Inventory::units() const {
  // What products read comes first and the rest after, so that each is gathered in one piece.
  // Adapters lie together, so that their gradients do.
  const auto place = [](const params::ParameterSpec& spec) {
    return spec.role == params::Role::kVector || spec.exact
               ? 2
               : static_cast<int>(is_adapter(spec.name));
  };
  auto units = units_;
  for (auto& unit : units) std::ranges::stable_sort(unit, {}, place);
  return units;
}

void Inventory::list(params::ParameterSpec spec) {
  if (!listed_.insert(spec.name).second) return;
  if (!shape_->mup.folded) spec.export_scale = 1;
  size_t unit = open_;
  while (unit < units_.size() && params::kind_of(units_[unit]) != spec.kind) ++unit;
  if (unit == units_.size()) units_.emplace_back();
  units_[unit].push_back(std::move(spec));
}

void Inventory::list_of(const LinearSpec& linear, params::ParameterSpec spec) {
  if (linear.expert) {
    spec.kind = params::Kind::kExpert;
    spec.expert = *linear.expert;
  }
  list(std::move(spec));
}

params::Weight Inventory::tensor(params::ParameterSpec spec) {
  auto weight = store_ == nullptr ? params::Weight() : store_->master({spec.name});
  list(std::move(spec));
  return weight;
}

params::Weight Inventory::vector(std::string name, Section size, double start) {
  return tensor({.name = std::move(name),
                 .shape = {size.size},
                 .role = params::Role::kVector,
                 .mean = start,
                 .split = split_on(0, {size})});
}

params::ParameterSpec Inventory::table_spec(const std::string& module, Section rows) const {
  return {.name = module + ".weight",
          .shape = {rows.size, shape_->width},
          .role = params::Role::kEmbedding,
          .deviation = shape_->init.embedding.value_or(shape_->init.usual),
          .cutoff = shape_->init.cutoff,
          .split = split_on(0, {rows})};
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
  const bool cuts_inputs = spec.inputs.blocks > 1;
  const int64_t output_axis = spec.transposed ? 1 : 0;
  std::vector<std::string> weights;
  std::vector<std::string> biases;
  for (const Module& module : spec.modules) {
    const int64_t outputs = total_size(module.outputs);
    auto matrix =
        matrix_spec(weights.emplace_back(module.name + ".weight"), {outputs, spec.inputs.size},
                    spec.deviation * module.deviation_factor);
    if (spec.transposed) std::ranges::reverse(matrix.shape);
    matrix.stack = stack;
    matrix.export_scale = module.export_scale;
    matrix.split = cuts_inputs ? split_on(1 - output_axis, {spec.inputs})
                               : split_on(output_axis, module.outputs);
    list_of(spec, std::move(matrix));
    if (!module.bias) continue;
    list_of(spec, {.name = biases.emplace_back(module.name + ".bias"),
                   .shape = {outputs},
                   .role = params::Role::kVector,
                   .stack = stack.empty() ? "" : stack + " bias",
                   .export_scale = module.export_scale,
                   .split = split_on(0, module.outputs)});
  }
  Linear linear;
  if (store_ != nullptr) {
    const auto weight = store_->compute(weights);
    linear.projection.weight = spec.transposed ? weight.transposed() : weight;
    // Only one term of a sum has the bias.
    const bool adds_bias = !biases.empty() && (!cuts_inputs || groups().tensor->rank() == 0);
    if (adds_bias) linear.projection.bias = store_->master(biases);
  }
  if (spec.adapts) adapt(spec, linear);
  return linear;
}

void Inventory::adapt(const LinearSpec& spec, Linear& linear) {
  if (!shape_->lora) return;
  const LoraShape& lora = *shape_->lora;
  int64_t first = 0;
  int64_t own_first = 0;
  for (const Module& module : spec.modules) {
    if (adapts(lora, module.name)) {
      const auto [a, b] = adapter_names(module.name);
      // As peft starts them: A uniform within ±1/√inputs.
      list_of(spec, {.name = a,
                     .shape = {lora.rank, spec.inputs.size},
                     .deviation = 1 / std::sqrt(3.0 * static_cast<double>(spec.inputs.size)),
                     .uniform = true,
                     .split = split_on(1, {spec.inputs})});
      list_of(spec, {.name = b,
                     .shape = {total_size(module.outputs), lora.rank},
                     .split = split_on(0, module.outputs)});
      linear.sites.push_back(spec.modules.front().name + std::to_string(first));
      linear.projection.adapters.push_back(
          {.first = own_first,
           .a = for_products(a),
           .b = for_products(b),
           .scale = lora.scale,
           .dropout = {.rate = lora.dropout, .first_column = own(spec.inputs).first}});
    }
    first += total_size(module.outputs);
    for (const Section section : module.outputs) own_first += own(section).size;
  }
}

ops::Norm Inventory::norm(const std::string& module, Section width, double export_scale) {
  const NormShape& kind = shape_->norm;
  ops::Norm norm{.eps = kind.eps,
                 .type = store_ == nullptr ? at::kFloat : store_->options().compute_type,
                 .centers = kind.centers,
                 .gain_is_offset = kind.gain_is_offset};
  if (own(width).size < width.size) {
    norm.spread = groups().tensor.get();
    // A head that several ranks have counts as often.
    norm.spread_width = width.size * std::max<int64_t>(norm.spread->size() / width.blocks, 1);
  }
  params::ParameterSpec spec{.name = module + ".bias",
                             .shape = {width.size},
                             .role = params::Role::kVector,
                             .export_scale = export_scale,
                             .split = split_on(0, {width})};
  if (kind.bias) norm.bias = tensor(spec);
  spec.name = module + ".weight";
  spec.mean = kind.gain_is_offset ? 0 : 1;
  if (kind.gain) norm.gain = tensor(spec);
  return norm;
}

ops::Norm Inventory::rms_norm(const std::string& module, Section width, double export_scale) {
  ops::Norm plain = norm(module, width, export_scale);
  plain.centers = false;
  return plain;
}

}  // namespace ingot::model
