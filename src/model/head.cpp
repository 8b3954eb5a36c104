#include "model/head.h"

#include <ATen/TensorOperators.h>

#include "model/tensor_names.h"
#include "ops/gemm.h"

namespace ingot::model {

Head::Head(Inventory& inventory)
    : shape_(&inventory.shape()),
      unit_(inventory.open_unit()),
      ids_(inventory.own(channels(shape_->vocab))) {
  const Shape& shape = *shape_;
  const OuterNames names = outer_names(shape);
  norm_ = inventory.norm(names.final_norm, uncut(shape.width),
                         shape.mup.output / (shape.tied ? shape.mup.input : 1));
  auto table = inventory.table_spec(names.head, channels(shape.vocab));
  table.role = params::Role::kHead;
  table.deviation = shape.init.head;
  table.cutoff = shape.init.head_cutoff.value_or(table.cutoff);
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
  if (ids_.size < shape_->vocab) options.spread = &pass.team->group();
  options.first_id = ids_.first;
  return pass.ops->head_loss(input(stream, pass), weight_, targets, options);
}

at::Tensor Head::logits(const at::Tensor& stream, const Pass& pass) const {
  const auto logits = stream.new_empty({stream.size(0), ids_.size}, at::kFloat);
  ops::gemm_into(logits, input(stream, pass), weight_.value.t());
  parallel::Group& group = pass.team->group();
  const auto all =
      ops::Transit::gather(logits.t(), group, parallel::fair_cuts(shape_->vocab, group.size()))
          .arrived()
          .t();
  return ops::soft_capped(all, shape_->logit_cap).contiguous();
}

void Head::measure(const at::Tensor& stream, const Pass& pass) const {
  if (pass.sizes == nullptr) return;
  pass.sizes->add_projected(ActivationSizes::kLogits, input(stream, pass), {weight_}, {ids_.size},
                            static_cast<double>(ids_.size) / static_cast<double>(shape_->vocab));
}

}  // namespace ingot::model
