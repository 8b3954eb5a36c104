#include "model/head.h"

#include <ATen/TensorOperators.h>

#include "model/tensor_names.h"
#include "ops/gemm.h"

namespace ingot::model {

Head::Head(Inventory& inventory) : shape_(&inventory.shape()), unit_(inventory.open_unit()) {
  const Shape& shape = *shape_;
  const OuterNames names = outer_names(shape);
  norm_ = inventory.norm(names.final_norm, shape.width,
                         shape.mup.output / (shape.tied ? shape.mup.input : 1));
  auto table = inventory.table_spec(names.head, shape.vocab);
  table.role = params::Role::kHead;
  table.deviation = shape.init.head;
  if (!shape.tied) inventory.list(table);
  weight_ = inventory.for_products(table.name);
}

at::Tensor Head::input(const at::Tensor& stream, const Pass& pass) const {
  const auto normed = pass.normed(stream, norm_);
  return shape_->mup.output == 1 ? normed : normed * shape_->mup.output;
}

at::Tensor Head::normed_stream(const at::Tensor& stream, const Pass& pass) const {
  ops::Norm wide = norm_;
  wide.type = at::kFloat;
  return pass.normed(stream, wide);
}

ops::HeadLoss Head::loss(const at::Tensor& stream, const at::Tensor& targets,
                         ops::LossOptions options, const Pass& pass) const {
  options.soft_cap = shape_->logit_cap;
  return pass.ops->head_loss(input(stream, pass), weight_, targets, options);
}

at::Tensor Head::logits(const at::Tensor& stream, const Pass& pass) const {
  const auto logits = stream.new_empty({stream.size(0), shape_->vocab}, at::kFloat);
  ops::gemm_into(logits, input(stream, pass), weight_.value.t());
  return ops::soft_capped(logits, shape_->logit_cap);
}

void Head::measure(const at::Tensor& stream, const Pass& pass) const {
  if (pass.sizes == nullptr) return;
  pass.sizes->add_projected(ActivationSizes::kLogits, input(stream, pass), {weight_},
                            {shape_->vocab});
}

}  // namespace ingot::model
