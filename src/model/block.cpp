#include "model/block.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace ingot::model {
namespace {

constexpr std::string_view kAttentionNorm = "input_layernorm";
constexpr std::string_view kMlpNorm = "post_attention_layernorm";
constexpr std::string_view kQuery = "self_attn.q_proj";
constexpr std::string_view kKey = "self_attn.k_proj";
constexpr std::string_view kValue = "self_attn.v_proj";
constexpr std::string_view kOut = "self_attn.o_proj";
constexpr std::string_view kGate = "mlp.gate_proj";
constexpr std::string_view kUp = "mlp.up_proj";
constexpr std::string_view kDown = "mlp.down_proj";

std::string tensor_name(int64_t layer, std::string_view module, std::string_view kind = "weight") {
  return fmt::format("model.layers.{}.{}.{}", layer, module, kind);
}

/// Projections of the same input, as one.
ops::Projection bind_projection(const params::Store& store, int64_t layer,
                                std::initializer_list<std::string_view> modules) {
  std::vector<std::string> weights;
  std::vector<std::string> biases;
  for (const auto module : modules) {
    weights.push_back(tensor_name(layer, module));
    biases.push_back(tensor_name(layer, module, "bias"));
  }
  return {store.compute(weights), store.master(biases)};
}

}  // namespace

params::ParameterSpec gain_spec(const Shape& shape, std::string name) {
  return {
      .name = std::move(name), .shape = {shape.width}, .role = params::Role::kVector, .mean = 1};
}

ops::RmsNorm bind_norm(const Shape& shape, const params::Store& store, const std::string& name) {
  return {store.master({name}), shape.norm_eps, store.options().compute_type};
}

params::UnitSpec Block::parameters(const Shape& shape, int64_t layer) {
  // Matrices come first and vectors after, so that each kind is gathered in one piece.
  params::UnitSpec matrices;
  params::UnitSpec vectors;
  const auto add = [&](std::string_view module, int64_t outputs, int64_t inputs, bool bias,
                       const std::string& stack) {
    // A saved model has the usual scale of scores.
    const double fold = module == kQuery ? shape.attention_scale /
                                               (1 / std::sqrt(static_cast<double>(shape.head_dim)))
                                         : 1;
    matrices.push_back({.name = tensor_name(layer, module),
                        .shape = {outputs, inputs},
                        .deviation = shape.init_deviation / std::sqrt(shape.widening),
                        .stack = stack,
                        .rate_scale = 1 / shape.widening,
                        .export_scale = fold});
    if (!bias) return;
    vectors.push_back({.name = tensor_name(layer, module, "bias"),
                       .shape = {outputs},
                       .role = params::Role::kVector,
                       .stack = stack.empty() ? "" : stack + " bias",
                       .export_scale = fold});
  };
  add(kQuery, shape.heads * shape.head_dim, shape.width, shape.attention_bias, "qkv");
  add(kKey, shape.kv_heads * shape.head_dim, shape.width, shape.attention_bias, "qkv");
  add(kValue, shape.kv_heads * shape.head_dim, shape.width, shape.attention_bias, "qkv");
  add(kOut, shape.width, shape.heads * shape.head_dim, shape.attention_bias, "");
  add(kGate, shape.mlp_width, shape.width, shape.mlp_bias, "gate and up");
  add(kUp, shape.mlp_width, shape.width, shape.mlp_bias, "gate and up");
  add(kDown, shape.width, shape.mlp_width, shape.mlp_bias, "");
  vectors.push_back(gain_spec(shape, tensor_name(layer, kAttentionNorm)));
  vectors.push_back(gain_spec(shape, tensor_name(layer, kMlpNorm)));
  matrices.insert(matrices.end(), vectors.begin(), vectors.end());
  return matrices;
}

Block::Block(const Shape& shape, int64_t layer, const params::Store& store)
    : unit_(store.parameter(tensor_name(layer, kOut)).unit),
      shape_(&shape),
      attention_norm_(bind_norm(shape, store, tensor_name(layer, kAttentionNorm))),
      qkv_(bind_projection(store, layer, {kQuery, kKey, kValue})),
      out_(bind_projection(store, layer, {kOut})),
      mlp_norm_(bind_norm(shape, store, tensor_name(layer, kMlpNorm))),
      gate_up_(bind_projection(store, layer, {kGate, kUp})),
      down_(bind_projection(store, layer, {kDown})) {}

at::Tensor Block::attend(const at::Tensor& normed, const Pass& pass, ops::KvSlot* slot) const {
  const ops::AttentionOptions options{shape_->head_dim, shape_->attention_scale};
  const auto qkv = pass.ops->qkv_rotary(normed, qkv_, shape_->kv_heads, pass.angles);
  const auto mixed = slot == nullptr ? pass.ops->attention(qkv, options, pass.mask)
                                     : ops::cached_attention(qkv, options, *slot);
  auto branch = pass.ops->linear(mixed, out_);
  if (pass.sizes != nullptr) {
    pass.sizes->add_projected(ActivationSizes::kAttention, normed, qkv_,
                              {qkv.q.size(1), qkv.k.size(1), qkv.v.size(1)});
    pass.sizes->add(ActivationSizes::kAttention, branch);
  }
  return branch;
}

at::Tensor Block::mlp(const at::Tensor& normed, const Pass& pass) const {
  auto branch = pass.ops->swiglu_mlp(normed, gate_up_, down_, pass.mlp_keeps);
  if (pass.sizes != nullptr) {
    pass.sizes->add_projected(ActivationSizes::kMlp, normed, gate_up_,
                              {shape_->mlp_width, shape_->mlp_width});
    pass.sizes->add(ActivationSizes::kMlp, branch);
  }
  return branch;
}

at::Tensor Block::forward(const at::Tensor& stream, const Pass& pass, ops::KvSlot* slot) const {
  const auto first = pass.ops->add_rms_norm(stream, {}, attention_norm_);
  const auto second =
      pass.ops->add_rms_norm(first.stream, attend(first.normed, pass, slot), mlp_norm_);
  return second.stream + mlp(second.normed, pass);
}

}  // namespace ingot::model
