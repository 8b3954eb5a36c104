#include "model/embedding.h"

#include <ATen/TensorOperators.h>

#include "model/signals.h"
#include "model/tensor_names.h"

namespace ingot::model {

Embedding::Embedding(Inventory& inventory)
    : shape_(&inventory.shape()),
      unit_(inventory.open_unit()),
      ids_(inventory.own(channels(shape_->vocab))) {
  const Shape& shape = *shape_;
  const OuterNames names = outer_names(shape);
  auto table = inventory.table_spec(names.embedding, channels(shape.vocab));
  table.export_scale = shape.mup.input;
  if (shape.tied) table.tied_name = names.head + ".weight";
  tokens_ = inventory.tensor(table);
  if (shape.has_position_table()) {
    positions_ = inventory.tensor(inventory.table_spec(names.positions, uncut(shape.context)));
  }
  if (shape.smear_width > 0) {
    smear_gate_ = inventory.linear({.modules = {{names.root + "smear.gate", {uncut(1)}}},
                                    .inputs = uncut(shape.smear_width),
                                    .deviation = shape.init.usual,
                                    .adapts = false});
    smear_scale_ = inventory.vector(names.root + "smear.scale", uncut(1), 0);
  }
  if (shape.backout) backout_ = inventory.vector(names.root + "backout", uncut(shape.depth()), 0);
}

at::Tensor Embedding::table_rows(const at::Tensor& ids, const Pass& pass) const {
  if (ids_.size == shape_->vocab) return pass.ops->embedding(ids, tokens_);
  const auto elsewhere = (ids < ids_.first).logical_or(ids >= ids_.end());
  const auto rows = pass.ops->embedding((ids - ids_.first).masked_fill_(elsewhere, 0), tokens_);
  return pass.team->scatter(rows.masked_fill(elsewhere.unsqueeze(1), 0));
}

at::Tensor Embedding::look_up(const at::Tensor& ids, const at::Tensor& positions,
                              const Pass& pass) const {
  auto rows = table_rows(ids, pass);
  if (const double scale = shape_->embed_scale * shape_->mup.input; scale != 1) rows = rows * scale;
  return positions_ ? rows + pass.ops->embedding(pass.team->own(positions), positions_) : rows;
}

at::Tensor Embedding::smear(const at::Tensor& lookup, const Linear& gate, const Pass& pass) const {
  const auto logits = gate(lookup.narrow(1, 0, shape_->smear_width).to(pass.type), pass);
  const auto positions = pass.tokens->position_tensor();
  return logits.to(at::kFloat).sigmoid() * (pass.team->own(positions).unsqueeze(1) > 0) *
         ops::tracked(smear_scale_) *
         look_up(pass.tokens->previous_id_tensor(), (positions - 1).clamp_min(0), pass);
}

Signals Embedding::operator()(const Pass& pass) const {
  const auto ids = pass.tokens->id_tensor();
  if (pass.sizes != nullptr) pass.sizes->add(ActivationSizes::kEmbed, table_rows(ids, pass));
  const auto lookup = look_up(ids, pass.tokens->position_tensor(), pass);
  const auto stream = smear_gate_ ? lookup + smear(lookup, *smear_gate_, pass) : lookup;
  Signals out{{signal::kStream, pass.drop(stream, shape_->embedding_dropout, "embedding")}};
  if (shape_->anchor && !shape_->anchor->internal) out[signal::kLookup] = lookup;
  if (backout_) out[signal::kBackoutWeights] = ops::tracked(backout_).to(at::kFloat).clone();
  return out;
}

}  // namespace ingot::model
