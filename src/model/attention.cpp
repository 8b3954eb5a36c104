#include "model/attention.h"

#include <fmt/format.h>

namespace ingot::model {

Attention::Attention(Inventory& inventory, int64_t layer)
    : shape_(&inventory.shape()),
      layer_(shape_->layers.at(layer)),
      first_head_(inventory.own(channels(shape_->heads)).first),
      rescoring_{shape_->attention.score_change.get(), layer, first_head_, shape_->heads} {
  const Shape& shape = *shape_;
  const BlockNames names = block_names(shape, layer);
  if (shape.latent) {
    latent_.emplace(inventory, names.attention);
  } else {
    take_projections(inventory, names);
  }
  out_ = inventory.linear({.modules = {{names.out, {uncut(shape.width)}, shape.attention.out_bias}},
                           .inputs = {shape.mixed_width(), shape.heads},
                           .deviation = shape.init.attention_out * shape.init.depth_factor(layer),
                           .transposed = names.transposed});
  if (!shape.latent) shape_paths(inventory, names);
  if (shape.anchor && shape.anchor->internal && layer == 0) {
    shape_internal_anchors(inventory);
  } else if (shape.anchor) {
    mixer_.emplace(inventory, names.attention);
  }
  if (shape.attention.out_norm)
    out_norm_ = inventory.rms_norm(names.attention + "out_norm", uncut(shape.width));
}

void Attention::take_projections(Inventory& inventory, const BlockNames& names) {
  const Shape& shape = *shape_;
  const AttentionShape& options = shape.attention;
  LinearSpec inward{
      .inputs = uncut(shape.width), .deviation = shape.init.usual, .transposed = names.transposed};
  for (const auto& name : names.qkv) inward.modules.push_back({name, {}, options.qkv_bias});
  for (const Path path : {kQuery, kKey, kValue}) {
    inward.modules[path % names.qkv.size()].outputs.push_back(by_heads(shape, path));
  }
  if (options.qk_norm == QkNorm::kNone) inward.modules.front().export_scale = shape.mup.scores;
  const Module gate{names.attention + "g_proj", {by_heads(shape, kGate)}};
  if (options.gate && !names.transposed) inward.modules.push_back(gate);
  inward_ = inventory.linear(inward);
  if (options.gate && names.transposed) {
    gate_ = inventory.linear({{gate}, uncut(shape.width), shape.init.usual});
  }
  if (options.qk_bias) {
    inward_.projection.bias = inventory
                                  .tensor({.name = names.attention + "qk_bias",
                                           .shape = {2, 1, shape.heads, shape.head_dim},
                                           .role = params::Role::kVector,
                                           .split = split_on(2, {channels(shape.heads)})})
                                  .flat();
  }
}

void Attention::shape_paths(Inventory& inventory, const BlockNames& names) {
  const Shape& shape = *shape_;
  for (const Path path : kPaths) {
    if (!shape.has(path)) continue;
    ops::HeadPath& own =
        heads_.paths.emplace_back(ops::HeadPath{.width = inventory.own(by_heads(shape, path)).size,
                                                .clip = path == kGate ? 0 : shape.attention.clip});
    if (path != kQuery && path != kKey) continue;
    own.turns = !shape.has_position_table();
    if (shape.attention.qk_norm == QkNorm::kNone) continue;
    const Section group =
        shape.attention.qk_norm == QkNorm::kHead ? uncut(shape.head_dim) : by_heads(shape, path);
    own.group = inventory.own(group).size;
    own.norm = inventory.rms_norm(fmt::format("{}{}_norm", names.attention, config::spelling(path)),
                                  group, path == kQuery ? shape.mup.scores : 1);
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

ops::Tensors Attention::inputs(const at::Tensor& x, const Signals& signals,
                               const Pass& pass) const {
  ops::HeadPaths heads = heads_;
  if (!pass.angles.empty()) {
    heads.angles = pass.angles[layer_.rope];
    heads.angles.cos = pass.at_hand(heads.angles.cos);
    heads.angles.sin = pass.at_hand(heads.angles.sin);
  }
  if (latent_) {
    const auto [q, k, v] = (*latent_)(x, heads.angles, pass);
    return {q, k, v};
  }
  if (!pass.angles.empty()) heads.angles.after = shape_->head_dim - 2 * heads.angles.cos.size(1);
  if (mixer_) mixer_->direct(heads, x, signals, pass);
  if (pass.sizes != nullptr) {
    pass.sizes->add_projected(
        ActivationSizes::kAttention, x, inward_.projection,
        {heads.paths[kQuery].width, heads.paths[kKey].width, heads.paths[kValue].width},
        1 / static_cast<double>(pass.team->group().size()));
  }
  return project(x, std::move(heads), pass);
}

ops::Tensors Attention::gather_inputs(const at::Tensor& own, const Signals& in, Signals& out,
                                      const Pass& pass) const {
  std::vector<Path> anchors;
  for (const Path path : kPaths) {
    if (!internal_anchor_.paths.empty() && shape_->anchor.value().mixed.at(path))
      anchors.push_back(path);
  }
  auto parts = pass.team->gather_into(own, [&](const at::Tensor& x, Team::Runs tokens) {
    const Pass chunk = pass.on(tokens);
    const auto by_path = anchors.empty() ? ops::Tensors() : project(x, internal_anchor_, chunk);
    auto results = inputs(x, in, chunk);
    for (const Path path : anchors) results.push_back(by_path.at(path));
    return results;
  });
  const size_t count = parts.size() - anchors.size();
  for (size_t index = 0; index < anchors.size(); ++index)
    out[anchor_signal(anchors[index])] = parts[count + index];
  parts.resize(count);
  return parts;
}

at::Tensor Attention::operator()(const at::Tensor& own, const Signals& in, Signals& out,
                                 const Pass& pass) const {
  const AttentionShape& options = shape_->attention;
  const auto parts = gather_inputs(own, in, out, pass);
  auto mixed =
      pass.tokens->attend(*pass.ops, {parts[kQuery], parts[kKey], parts[kValue]},
                          {.head_dim = latent_ ? latent_->head_dim() : shape_->head_dim,
                           .scale = layer_.attention_scale,
                           .soft_cap = options.soft_cap,
                           .dropout = pass.dropout(options.dropout, "probabilities", first_head_),
                           .rescoring = rescoring_},
                          layer_.window, pass.visit);
  if (latent_) mixed = latent_->trimmed(mixed);
  if (options.gate) mixed = pass.ops->activate(parts[kGate], mixed, ops::Activation::kSigmoid);
  const auto branch =
      pass.team->scatter_from(mixed, [&](const at::Tensor& x) { return out_(x, pass); });
  if (pass.sizes != nullptr) pass.sizes->add(ActivationSizes::kAttention, branch);
  return out_norm_ ? pass.normed(branch, *out_norm_) : branch;
}

}  // namespace ingot::model
