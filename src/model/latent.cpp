#include "model/latent.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>

namespace ingot::model {

LatentProjection::LatentProjection(Inventory& inventory, const std::string& prefix)
    : sizes_(inventory.shape().latent.value()),
      heads_(inventory.own(channels(inventory.shape().heads)).size) {
  constexpr double kLatentEps = 1e-6;
  const Shape& shape = inventory.shape();
  const auto linear = [&](Module module, int64_t inputs) {
    module.name = prefix + module.name;
    return inventory.linear({{std::move(module)}, uncut(inputs), shape.init.usual});
  };
  const auto bottleneck = [&](const std::string& name, const std::string& norm_name, int64_t rank,
                              int64_t more) {
    Linear projection = linear({name, {uncut(rank + more)}, shape.attention.qkv_bias}, shape.width);
    ops::Norm norm = inventory.rms_norm(prefix + norm_name, uncut(rank));
    norm.eps = kLatentEps;
    return Bottleneck{std::move(projection), {.width = rank, .norm = norm, .group = rank}};
  };
  if (sizes_.query_rank > 0)
    into_queries_ = bottleneck("q_a_proj", "q_a_layernorm", sizes_.query_rank, 0);
  to_queries_ = linear({.name = into_queries_ ? "q_b_proj" : "q_proj",
                        .outputs = {by_heads(shape, kQuery)},
                        .export_scale = shape.mup.scores},
                       into_queries_ ? sizes_.query_rank : shape.width);
  into_keys_ = bottleneck("kv_a_proj_with_mqa", "kv_a_layernorm", sizes_.rank, sizes_.rotary_dim);
  to_keys_ =
      linear({"kv_b_proj", {{shape.heads * (sizes_.plain_dim + sizes_.value_dim), shape.heads}}},
             sizes_.rank);
}

int64_t LatentProjection::head_dim() const {
  return std::max(sizes_.plain_dim + sizes_.rotary_dim, sizes_.value_dim);
}

at::Tensor LatentProjection::queries(const at::Tensor& x, ops::Angles angles,
                                     const Pass& pass) const {
  const auto input = into_queries_ ? pass.ops->project_heads(x, into_queries_->projection.in(pass),
                                                             {.paths = {into_queries_->latent}})[0]
                                   : x;
  angles.before = sizes_.plain_dim;
  const ops::HeadPath all{.width = heads_ * (sizes_.plain_dim + sizes_.rotary_dim), .turns = true};
  return pass.ops->project_heads(input, to_queries_.in(pass), {{all}, angles})[0];
}

ops::Qkv LatentProjection::operator()(const at::Tensor& x, const ops::Angles& angles,
                                      const Pass& pass) const {
  const auto q = queries(x, angles, pass).unflatten(1, {heads_, -1});
  const auto inner = pass.ops->project_heads(
      x, into_keys_.projection.in(pass),
      {{into_keys_.latent, {.width = sizes_.rotary_dim, .turns = true}}, angles});
  const auto outer = to_keys_(inner[0], pass)
                         .unflatten(1, {heads_, -1})
                         .split_with_sizes({sizes_.plain_dim, sizes_.value_dim}, 2);
  const auto k = at::cat({outer[0], inner[1].unsqueeze(1).expand({-1, heads_, -1})}, 2);
  const auto finished = [&](const at::Tensor& part) {
    if (pass.sizes != nullptr) {
      pass.sizes->add(ActivationSizes::kAttention, part.flatten(1),
                      1 / static_cast<double>(pass.team->group().size()));
    }
    const int64_t lack = head_dim() - part.size(2);
    return (lack > 0 ? at::constant_pad_nd(part, {0, lack}) : part).flatten(1);
  };
  return {finished(q), finished(k), finished(outer[1])};
}

at::Tensor LatentProjection::trimmed(const at::Tensor& mixed) const {
  return mixed.unflatten(1, {heads_, -1}).narrow(2, 0, sizes_.value_dim).flatten(1);
}

}  // namespace ingot::model
