#include "model/mlp.h"

#include "model/tensor_names.h"

namespace ingot::model {

Mlp::Mlp(Inventory& inventory, int64_t layer) : shape_(&inventory.shape()) {
  const Shape& shape = *shape_;
  const BlockNames names = block_names(shape, layer);
  const int64_t outputs = (shape.mlp.gated ? 2 : 1) * shape.mlp_width / std::ssize(names.widen);
  LinearSpec widen{
      .inputs = shape.width, .deviation = shape.init.usual, .transposed = names.transposed};
  for (const auto& name : names.widen) widen.modules.push_back({name, outputs, shape.mlp.bias});
  widen_ = inventory.linear(widen);
  down_ = inventory.linear({.modules = {{names.down, shape.width, shape.mlp.bias}},
                            .inputs = shape.mlp_width,
                            .deviation = shape.init.mlp_out,
                            .transposed = names.transposed});
  if (shape.mlp.inner_norm)
    inner_norm_ = inventory.rms_norm(names.mlp + "inner_norm", shape.mlp_width);
}

at::Tensor Mlp::with_inner_norm(const at::Tensor& x, const ops::Norm& norm,
                                const Pass& pass) const {
  const auto [gate, up] = ops::halves_of(widen_(x, pass), shape_->mlp.gated);
  return down_(pass.normed(pass.ops->activate(gate, up, shape_->mlp.activation), norm), pass);
}

at::Tensor Mlp::operator()(const at::Tensor& x, const Pass& pass) const {
  const MlpShape& options = shape_->mlp;
  auto branch = inner_norm_ ? with_inner_norm(x, *inner_norm_, pass)
                            : pass.ops->mlp(x, widen_.in(pass), down_.in(pass),
                                            {options.activation, options.gated, pass.mlp_keeps});
  if (pass.sizes != nullptr) {
    pass.sizes->add_projected(ActivationSizes::kMlp, x, widen_.projection,
                              std::vector(options.gated ? 2 : 1, shape_->mlp_width));
    pass.sizes->add(ActivationSizes::kMlp, branch);
  }
  return branch;
}

}  // namespace ingot::model
