#include "model/attention.h"

#include <fmt/format.h>

namespace ingot::model {

Attention::Attention(Inventory& inventory, int64_t layer)
    : shape_(&inventory.shape()), layer_(shape_->layers.at(layer)) {
  const Shape& shape = *shape_;
  const BlockNames names = block_names(shape, layer);
  take_projections(inventory, names);
  shape_paths(inventory, names);
  if (shape.anchor && shape.anchor->internal && layer == 0) {
    shape_internal_anchors(inventory);
  } else if (shape.anchor) {
    mixer_.emplace(inventory, names.attention);
  }
  if (shape.attention.out_norm)
    out_norm_ = inventory.rms_norm(names.attention + "out_norm", shape.width);
}

void Attention::take_projections(Inventory& inventory, const BlockNames& names) {
  const Shape& shape = *shape_;
  const AttentionShape& options = shape.attention;
  LinearSpec inward{
      .inputs = shape.width, .deviation = shape.init.usual, .transposed = names.transposed};
  for (const auto& name : names.qkv) inward.modules.push_back({name, 0, options.qkv_bias});
  for (const Path path : {kQuery, kKey, kValue}) {
    inward.modules[path % names.qkv.size()].outputs += shape.width_of(path);
  }
  if (options.qk_norm == QkNorm::kNone) inward.modules.front().export_scale = shape.mup.scores;
  const Module gate{names.attention + "g_proj", shape.width_of(kGate)};
  if (options.gate && !names.transposed) inward.modules.push_back(gate);
  inward_ = inventory.linear(inward);
  if (options.gate && names.transposed) {
    gate_ = inventory.linear({{gate}, shape.width, shape.init.usual});
  }
  if (options.qk_bias) {
    inward_.projection.bias = inventory
                                  .tensor({.name = names.attention + "qk_bias",
                                           .shape = {2, 1, shape.heads, shape.head_dim},
                                           .role = params::Role::kVector})
                                  .flat();
  }
  out_ = inventory.linear({.modules = {{names.out, shape.width, options.out_bias}},
                           .inputs = shape.width_of(kQuery),
                           .deviation = shape.init.attention_out,
                           .transposed = names.transposed});
}

void Attention::shape_paths(Inventory& inventory, const BlockNames& names) {
  const Shape& shape = *shape_;
  for (const Path path : kPaths) {
    if (!shape.has(path)) continue;
    ops::HeadPath& own = heads_.paths.emplace_back(ops::HeadPath{
        .width = shape.width_of(path), .clip = path == kGate ? 0 : shape.attention.clip});
    if (path != kQuery && path != kKey) continue;
    own.turns = !shape.has_position_table();
    if (shape.attention.qk_norm == QkNorm::kNone) continue;
    own.group = shape.attention.qk_norm == QkNorm::kHead ? shape.head_dim : own.width;
    own.norm = inventory.rms_norm(fmt::format("{}{}_norm", names.attention, config::spelling(path)),
                                  own.group, path == kQuery ? shape.mup.scores : 1);
  }
}

void Attention::shape_internal_anchors(Inventory& inventory) {
  internal_anchor_ = heads_;
  for (const Path path : kPaths) {
    if (!shape_->has(path)) continue;
    ops::HeadPath& own = internal_anchor_.paths.at(path);
    own.turns = false;
    if (path == kValue || path == kGate) {
      own.norm = anchor_norm(inventory, path);
      own.group = shape_->head_dim;
    } else if (!shape_->anchor.value().normed.at(path)) {
      own = {.width = own.width};
    }
  }
}

ops::Tensors Attention::project(const at::Tensor& x, ops::HeadPaths heads, const Pass& pass) const {
  if (!gate_) return pass.ops->project_heads(x, inward_.in(pass), heads);
  const ops::HeadPaths of_gate{.paths = {heads.paths.back()}, .scales = heads.scales};
  heads.paths.pop_back();
  auto parts = pass.ops->project_heads(x, inward_.in(pass), heads);
  parts.push_back(pass.ops->project_heads(x, gate_->in(pass), of_gate).front());
  return parts;
}

Signals Attention::anchors(const at::Tensor& x, const Pass& pass) const {
  Signals signals;
  if (internal_anchor_.paths.empty()) return signals;
  const auto parts = project(x, internal_anchor_, pass);
  for (const Path path : kPaths) {
    if (shape_->anchor.value().mixed.at(path)) signals[anchor_signal(path)] = parts.at(path);
  }
  return signals;
}

at::Tensor Attention::operator()(const at::Tensor& x, const Signals& signals,
                                 const Pass& pass) const {
  const AttentionShape& options = shape_->attention;
  ops::HeadPaths heads = heads_;
  if (!pass.angles.empty()) heads.angles = pass.angles[layer_.rope];
  if (mixer_) mixer_->direct(heads, x, signals, pass);
  const auto parts = project(x, std::move(heads), pass);
  auto mixed = pass.tokens->attend(*pass.ops, {parts[kQuery], parts[kKey], parts[kValue]},
                                   {.head_dim = shape_->head_dim,
                                    .scale = layer_.attention_scale,
                                    .soft_cap = options.soft_cap,
                                    .dropout = pass.dropout(options.dropout, "probabilities")},
                                   layer_.window, pass.visit);
  if (options.gate) mixed = pass.ops->activate(parts[kGate], mixed, ops::Activation::kSigmoid);
  const auto branch = out_(mixed, pass);
  if (pass.sizes != nullptr) {
    pass.sizes->add_projected(
        ActivationSizes::kAttention, x, inward_.projection,
        {shape_->width_of(kQuery), shape_->width_of(kKey), shape_->width_of(kValue)});
    pass.sizes->add(ActivationSizes::kAttention, branch);
  }
  return out_norm_ ? pass.normed(branch, *out_norm_) : branch;
}

}  // namespace ingot::model
