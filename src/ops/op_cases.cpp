#include "ops/op_cases.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "base/random.h"
#include "params/tensors.h"

namespace ingot::ops::cases {
namespace {

using Weights = std::vector<Weight>;

/// Below `limit`, and often repeated.
at::Tensor sample_ids(int64_t count, int64_t limit) {
  return (sample_normal({count}, 9).abs() * limit / 2).to(at::kLong).remainder(limit);
}

/// The reference runs in fp64 throughout.
at::ScalarType unless_exact(const at::Tensor& like, at::ScalarType type) {
  return like.scalar_type() == at::kDouble ? at::kDouble : type;
}

Angles sample_angles(const at::Tensor& x, Heads heads, bool interleaved) {
  const auto angles = sample_normal({x.size(0), (heads.size - heads.before - heads.after) / 2}, 4);
  return {angles.cos().to(x.device()), angles.sin().to(x.device()), interleaved, heads.before,
          heads.after};
}

std::vector<Expert> experts_in(const Weight& widen, const Weight& down) {
  std::vector<Expert> all;
  for (int64_t index = 0; index < widen.value.size(0); ++index) {
    all.push_back(
        {{{widen.value[index], widen.grad[index]}}, {{down.value[index], down.grad[index]}}});
  }
  return all;
}

at::Tensor sample_choices(const at::Tensor& x, int64_t experts) {
  const auto liking =
      sample_normal({x.size(0), experts}, 9) - tensors::indices(experts, at::kCPU) / experts * 3;
  const auto choices = std::get<1>(liking.topk(3));
  return choices.masked_fill_(choices == 1, -1).to(x.device());
}

}  // namespace

OpCase embedding(int64_t tokens, int64_t vocab, int64_t width) {
  const auto call = [=](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    return {ops.embedding(sample_ids(tokens, vocab).to(weights[0].value.device()), weights[0])};
  };
  return {call, {}, {sample_normal({vocab, width}, 2)}};
}

OpCase embedding_gradient(int64_t tokens, int64_t vocab, int64_t width, at::ScalarType type) {
  const auto call = [=](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    const at::Tensor& table = weights[0].value;
    const auto sum = table.clone();
    const auto rows = ops.embedding(sample_ids(tokens, vocab).to(table.device()), {table, sum});
    backpropagate({rows}, {sample_normal(rows.sizes(), 3).to(rows)}, {});
    return {sum};
  };
  return {call, {}, {sample_normal({vocab, width}, 2, type)}};
}

OpCase add_norm(int64_t rows, int64_t width, bool adds, at::ScalarType type, NormKind kind) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    const Norm norm{.gain = kind == NormKind::kBare ? Weight() : weights[0],
                    .eps = 0.01,
                    .type = unless_exact(in[0], type),
                    .bias = kind == NormKind::kLayer ? weights[1] : Weight(),
                    .centers = kind == NormKind::kLayer,
                    .gain_is_offset = kind == NormKind::kOffset};
    const auto out = ops.add_norm(in[0], adds ? in[1] : at::Tensor(), norm);
    return {out.stream, out.normed};
  };
  Tensors inputs{sample_normal({rows, width}, 1)};
  if (adds) inputs.push_back(sample_normal({rows, width}, 2, type));
  return {call, inputs, {sample_normal({width}, 3), sample_normal({width}, 4)}};
}

OpCase dropout(int64_t length, int64_t width, at::ScalarType type) {
  const auto call = [](const OpSet& ops, const Tensors& in, const Weights&) -> Tensors {
    return {ops.dropout(in[0], {0.3, tensors::indices(2, in[0].device())})};
  };
  return {call, {sample_normal({2 * length, width}, 1, type)}, {}};
}

OpCase adapted_linear(int64_t length, at::ScalarType type) {
  const auto call = [](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    const Dropout dropout{0.3, tensors::indices(2, in[0].device())};
    return {ops.linear(
        in[0], {{weights[0].value.t(), weights[0].grad.t()},
                weights[1],
                {{0, weights[2], weights[3], 0.5}, {24, weights[4], weights[5], 2, dropout}}})};
  };
  return {call,
          {sample_normal({2 * length, 32}, 1, type)},
          {sample_normal({32, 48}, 2, type), sample_normal({20}, 3),
           sample_normal({4, 32}, 4, type), sample_normal({16, 4}, 5, type),
           sample_normal({4, 32}, 6, type), sample_normal({24, 4}, 7, type)}};
}

OpCase linear(int64_t rows, int64_t inputs, int64_t outputs, at::ScalarType type) {
  const auto call = [](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    return {ops.linear(in[0], {weights[0], weights[1]})};
  };
  return {call,
          {sample_normal({rows, inputs}, 1, type)},
          {sample_normal({outputs, inputs}, 2, type), sample_normal({outputs}, 3)}};
}

OpCase mlp(int64_t rows, int64_t hidden, double gain, at::ScalarType type, MlpOptions options) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    return {ops.mlp(in[0], {weights[0], weights[1]}, {weights[2], weights[3]}, options)};
  };
  const int64_t outputs = options.gated ? 2 * hidden : hidden;
  return {call,
          {sample_normal({rows, 20}, 1, type)},
          {sample_normal({outputs, 20}, 2, type) * gain, sample_normal({outputs}, 3),
           sample_normal({20, hidden}, 4, type), sample_normal({20}, 5)}};
}

OpCase route(int64_t rows, int64_t experts, RouterOptions options, bool biased,
             at::ScalarType type) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    const auto routes =
        ops.route(in[0], weights[0], biased ? weights[1].value : at::Tensor(), options);
    // As a table, so that no tolerance hides another choice.
    const auto ranks = routes.choices.unsqueeze(2) == tensors::indices(experts, in[0].device());
    return {routes.scores, routes.weights, ranks.to(at::kFloat)};
  };
  return {call,
          {sample_normal({rows, 20}, 1, type)},
          {sample_normal({experts, 20}, 2, type) / 4, sample_normal({experts}, 3) / 8}};
}

OpCase experts(int64_t rows, int64_t count, at::ScalarType type, MlpOptions options) {
  constexpr int64_t kHidden = 37;
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& w) -> Tensors {
    std::vector<Expert> all = experts_in(w[0], w[1]);
    all[2].widen.adapters = {{0, w[2], w[3], 0.5}};
    all[2].down.adapters = {{0, w[4], w[5], 0.25}};
    return {ops.experts(in[0], sample_choices(in[0], count), in[1], all, options)};
  };
  return {call,
          {sample_normal({rows, 20}, 1, type), sample_normal({rows, 3}, 2)},
          {sample_normal({count, options.gated ? 2 * kHidden : kHidden, 20}, 3, type) / 4,
           sample_normal({count, 20, kHidden}, 4, type), sample_normal({4, 20}, 5, type) / 4,
           sample_normal({kHidden, 4}, 6, type), sample_normal({4, kHidden}, 7, type),
           sample_normal({20, 4}, 8, type)}};
}

OpCase regular_experts(int64_t rows, int64_t count, at::ScalarType type) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& w) -> Tensors {
    return {ops.experts(in[0], sample_choices(in[0], count), in[1], experts_in(w[0], w[1]), {})};
  };
  return {call,
          {sample_normal({rows, 64}, 1, type), sample_normal({rows, 3}, 2)},
          {sample_normal({count, 80, 64}, 3, type) / 8, sample_normal({count, 64, 40}, 4, type)}};
}

OpCase activate(int64_t rows, int64_t width, Activation activation, at::ScalarType type) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights&) -> Tensors {
    return {ops.activate(in[0], in[1], activation), ops.activate(in[1], {}, activation)};
  };
  return {
      call, {sample_normal({rows, width}, 1, type) * 4, sample_normal({rows, width}, 2, type)}, {}};
}

OpCase head_loss(int64_t rows, int64_t vocab, double gain, LossOptions options,
                 at::ScalarType type) {
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& weights) -> Tensors {
    const auto targets = (sample_normal({rows}, 3).abs() * 1000).to(at::kLong).remainder(vocab);
    const auto loss = ops.head_loss(in[0], weights[0], targets.to(in[0].device()), options);
    return {loss.objective, loss.sums};
  };
  return {call, {sample_normal({rows, 12}, 1, type)}, {sample_normal({vocab, 12}, 2, type) * gain}};
}

OpCase sum_squares(int64_t size, at::ScalarType type) {
  const auto call = [](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    return {ops.sum_squares(weights[0].value)};
  };
  return {call, {}, {sample_normal({size}, 1, type)}};
}

OpCase adam(int64_t size, at::ScalarType type, bool plain) {
  const auto call = [=](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    const at::Tensor& master = weights[0].value;
    const params::Buffers flat{master, master.to(unless_exact(master, type)), master.clone()};
    const auto state = master.new_zeros({3, size});
    Adam adam{
        .m = state[0], .v = state[1], .beta1 = 0.9, .beta2 = 0.99, .root_scale = 3, .eps = 1e-3};
    Descent descent{.step = 0.1, .decay = 0.03};
    if (!plain) {
      adam = {state[0], state[1], 0.9, 0.99, 1, 0.8, 0.2, 1e-4, 1e-3, 3, 1e-3, /*atan=*/true};
      descent = {.step = 0.1, .decay = 0.03, .z = state[2], .beta = 0.9, .share = 0.3};
    }
    at::Tensor sums;
    for (int64_t count = 1; count <= 4; ++count) {
      flat.grad.copy_(sample_normal({size}, 10 + count));
      adam.grad_scale = count < 4 ? 0.5 : 1;
      sums = ops.adam_sums(flat.grad, adam, /*of_directions=*/true);
      ops.adam(flat, adam, descent);
    }
    return {master, state[0], state[1], state[2], flat.compute - master.to(flat.compute), sums};
  };
  return {call, {}, {sample_normal({size}, 1)}};
}

OpCase descend(int64_t size) {
  const auto call = [](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    const at::Tensor& master = weights[0].value;
    ops.descend({master, master}, weights[1].value, {.step = 0.1, .decay = 0.3, .cautious = true});
    return {master};
  };
  return {call, {}, {sample_normal({size}, 1), sample_normal({size}, 2)}};
}

OpCase fill_normal(int64_t size) {
  const auto call = [](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    ops.fill_normal(weights[0].value, /*key=*/0x1234'5678'ffff'ff00);
    return {weights[0].value};
  };
  return {call, {}, {sample_normal({size}, 1)}};
}

OpCase round_stochastically(int64_t size) {
  const auto call = [](const OpSet& ops, const Tensors&, const Weights& weights) -> Tensors {
    const auto values = weights[0].value.to(at::kFloat);
    const auto rounded = values.new_empty(values.sizes(), at::kBFloat16);
    ops.round_stochastically(values, rounded, /*key=*/0xffff'ff00);
    return {rounded - values};
  };
  return {call, {}, {sample_normal({size}, 1)}};
}

OpCase qkv_rotary(int64_t rows, Heads heads, at::ScalarType type) {
  const int64_t q = heads.queries * heads.size;
  const int64_t kv = heads.keys * heads.size;
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& weights) {
    return ops.project_heads(in[0], {weights[0], weights[1]},
                             {{{.width = q, .turns = true}, {.width = kv, .turns = true}, {kv}},
                              sample_angles(in[0], heads, /*interleaved=*/false)});
  };
  return {call,
          {sample_normal({rows, 24}, 1, type)},
          {sample_normal({q + 2 * kv, 24}, 2, type), sample_normal({q + 2 * kv}, 3)}};
}

OpCase shaped_heads(int64_t rows, Heads heads, bool interleaved, at::ScalarType type) {
  const int64_t q = heads.queries * heads.size;
  const int64_t kv = heads.keys * heads.size;
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights& w) {
    // The projections are whole numbers, so no rounding moves one across this bound.
    constexpr double kClip = 4.5;
    const Norm by_head{w[1], 0.01, type, w[2]};
    const Norm whole{.gain = w[3], .eps = 0.01, .type = type, .gain_is_offset = true};
    return ops.project_heads(in[0], {w[0]},
                             {{{q, kClip, Mixing{in[1], w[4], w[5], 0}, by_head, heads.size, true},
                               {kv, 0, std::nullopt, whole, kv, true},
                               {kv, kClip, Mixing{in[2], w[6], w[7], 4}},
                               {q}},
                              sample_angles(in[0], heads, interleaved),
                              in[3]});
  };
  return {call,
          {sample_normal({rows, 24}, 1, type).round(), sample_normal({rows, q}, 2, type),
           sample_normal({rows, kv}, 3, type), sample_normal({rows, 6}, 4)},
          {sample_normal({2 * q + 2 * kv, 24}, 5, type).round(), sample_normal({heads.size}, 6),
           sample_normal({heads.size}, 7), sample_normal({kv}, 8), sample_normal({q}, 9),
           sample_normal({heads.queries}, 10), sample_normal({kv}, 11), sample_normal({1}, 12)}};
}

Mask Attending::mask(at::Device device) const {
  const Random random(1, "documents");
  std::vector<int32_t> positions;
  for (int64_t token = 0; token < rows * length; ++token) {
    const int64_t column = token % length;
    const bool restarts = column == 0 || column >= length - padding ||
                          (document > 0 && random.bits(token) % document == 0);
    positions.push_back(restarts ? 0 : positions.back() + 1);
  }
  return {positions, rows, device, window};
}

OpCase attention(const Attending& sizes, at::ScalarType type) {
  const int64_t q = sizes.heads.queries * sizes.heads.size;
  const int64_t kv = sizes.heads.keys * sizes.heads.size;
  const auto call = [=](const OpSet& ops, const Tensors& in, const Weights&) -> Tensors {
    // Views with a wider stride, as the fused projection gives them.
    const auto parts = at::cat(in, 1).split_with_sizes({q, kv, kv}, 1);
    const AttentionOptions options{
        .head_dim = sizes.heads.size,
        .scale = 1 / std::sqrt(sizes.heads.size),
        .soft_cap = sizes.soft_cap,
        .dropout = {.rate = sizes.dropout,
                    .seeds = tensors::indices(sizes.rows, in[0].device()),
                    .first_column = sizes.first_head},
    };
    return {ops.attention({parts[0], parts[1], parts[2]}, options, sizes.mask(in[0].device()))};
  };
  const auto packed = sample_normal({sizes.rows * sizes.length, q + 2 * kv}, 1, type);
  return {call, packed.split_with_sizes({q, kv, kv}, 1), {}};
}

std::vector<std::pair<std::string, OpCase>> standard(at::ScalarType type) {
  constexpr Heads kHeads{4, 2, 64};
  return {
      {"embedding", embedding(300, 50, 64)},
      {"add_rms_norm", add_norm(133, 256, /*adds=*/true, type)},
      {"add_rms_norm (LayerNorm)", add_norm(133, 256, /*adds=*/true, type, NormKind::kLayer)},
      {"dropout", dropout(70, 100, type)},
      {"linear (LoRA)", adapted_linear(68, type)},
      {"linear", linear(136, 64, 192, type)},
      {"qkv_rotary", qkv_rotary(130, kHeads, type)},
      {"qkv_rotary (part of a head)",
       qkv_rotary(130, {4, 2, 64, /*before=*/7, /*after=*/21}, type)},
      {"qkv_rotary (clamp, anchors, norms)",
       shaped_heads(130, kHeads, /*interleaved=*/false, type)},
      {"attention", attention({2, 288, kHeads}, type)},
      {"attention (documents, window)",
       attention({2, 288, kHeads, /*document=*/90, /*padding=*/9, /*window=*/50}, type)},
      {"attention (soft cap, dropout)",
       attention({.rows = 1, .length = 288, .heads = kHeads, .soft_cap = 2, .dropout = 0.2}, type)},
      {"swiglu_mlp", mlp(200, 96, 0.25, type)},
      {"mlp (GELU)", mlp(200, 96, 0.25, type, {Activation::kGeluTanh, /*gated=*/false})},
      {"route", route(130, 8, {.active = 2, .normalizes = true}, /*biased=*/false, type)},
      {"route (sigmoid, groups)",
       route(130, 36, {4, Scoring::kSigmoid, /*normalizes=*/true, 2.5, 6, 2}, /*biased=*/true,
             type)},
      {"experts", experts(130, 5, type)},
      {"experts (grouped)", regular_experts(130, 5, type)},
      {"activate", activate(200, 96, Activation::kSigmoid, type)},
      {"head_loss (soft cap)", head_loss(70, 1000, 0.25, {0.25, 0.1, 32, /*soft_cap=*/2}, type)},
      {"head_loss", head_loss(70, 1000, 0.25, {0.25, 0.1, 32}, type)},
      {"sum_squares", sum_squares(100'003)},
      {"adamw", adam(40'003, type, /*plain=*/true)},
      {"adamw (every option)", adam(40'003, type, /*plain=*/false)},
      {"descend", descend(40'003)},
      {"fill_normal", fill_normal(40'003)},
      {"round_stochastically", round_stochastically(40'003)},
  };
}

}  // namespace ingot::ops::cases
