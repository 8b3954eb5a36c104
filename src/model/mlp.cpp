#include "model/mlp.h"

#include "model/tensor_names.h"

namespace ingot::model {

Mlp::Mlp(Inventory& inventory, int64_t layer) : shape_(&inventory.shape()) {
  const Shape& shape = *shape_;
  const BlockNames names = block_names(shape, layer);
  take_projections(inventory, layer,
                   {names.widen, names.down, shape.mlp_width, shape.mlp.bias, names.transposed});
  if (shape.mlp.inner_norm)
    inner_norm_ = inventory.rms_norm(names.mlp + "inner_norm", channels(shape.mlp_width));
}

Mlp::Mlp(Inventory& inventory, int64_t layer, const std::string& module,
         std::optional<params::ExpertIndex> index)
    : shape_(&inventory.shape()) {
  const ExpertShape& experts = shape_->experts.value();
  Form form{.down = module + ".down_proj",
            .width = index ? experts.width : experts.shared_width,
            .expert = index};
  if (shape_->mlp.gated) form.widen = {module + ".gate_proj"};
  form.widen.push_back(module + ".up_proj");
  take_projections(inventory, layer, form);
}

void Mlp::take_projections(Inventory& inventory, int64_t layer, const Form& form) {
  const Shape& shape = *shape_;
  const Section hidden = channels(form.width);
  const std::vector outputs((shape.mlp.gated ? 2 : 1) / form.widen.size(), hidden);
  LinearSpec widen{.inputs = uncut(shape.width),
                   .deviation = shape.init.usual,
                   .transposed = form.transposed,
                   .expert = form.expert};
  for (const auto& name : form.widen) widen.modules.push_back({name, outputs, form.bias});
  widen.modules.back().deviation_factor = shape.init.depth_factor(layer);
  widen_ = inventory.linear(widen);
  down_ = inventory.linear({.modules = {{form.down, {uncut(shape.width)}, form.bias}},
                            .inputs = hidden,
                            .deviation = shape.init.mlp_out * shape.init.depth_factor(layer),
                            .transposed = form.transposed,
                            .expert = form.expert});
}

at::Tensor Mlp::with_inner_norm(const at::Tensor& x, const ops::Norm& norm,
                                const Pass& pass) const {
  const auto [gate, up] = ops::halves_of(widen_(x, pass), shape_->mlp.gated);
  return down_(pass.normed(pass.ops->activate(gate, up, shape_->mlp.activation), norm), pass);
}

at::Tensor Mlp::operator()(const at::Tensor& x, const Pass& pass) const {
  if (inner_norm_) return with_inner_norm(x, *inner_norm_, pass);
  return pass.ops->mlp(x, widen_.in(pass), down_.in(pass), mlp_options(*shape_, pass));
}

void Mlp::measure(const at::Tensor& x, const Pass& pass) const {
  if (pass.sizes == nullptr) return;
  const int64_t width = down_.projection.weight.value.size(1);
  pass.sizes->add_projected(ActivationSizes::kMlp, x, widen_.projection,
                            std::vector(shape_->mlp.gated ? 2 : 1, width),
                            static_cast<double>(width) / static_cast<double>(shape_->mlp_width));
}

ops::MlpOptions mlp_options(const Shape& shape, const Pass& pass) {
  return {shape.mlp.activation, shape.mlp.gated, pass.mlp_keeps};
}

}  // namespace ingot::model
