#include "model/decoder.h"

#include <ATen/TensorOperators.h>

#include <numeric>

#include "ops/gemm.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

constexpr const char* kEmbedding = "model.embed_tokens.weight";
constexpr const char* kFinalNorm = "model.norm.weight";
constexpr const char* kHead = "lm_head.weight";

// Signals.
constexpr const char* kStream = "stream";
constexpr const char* kObjective = "objective";
constexpr const char* kLossSums = "loss_sums";
constexpr const char* kLogits = "logits";

}  // namespace

std::vector<params::UnitSpec> Decoder::parameters(const Shape& shape) {
  const auto table = [&](std::string name, params::Role role) {
    return params::ParameterSpec{.name = std::move(name),
                                 .shape = {shape.vocab, shape.width},
                                 .role = role,
                                 .deviation = shape.init_deviation};
  };
  std::vector<params::UnitSpec> units{{table(kEmbedding, params::Role::kEmbedding)}};
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    units.push_back(Block::parameters(shape, layer));
  }
  units.push_back({gain_spec(shape, kFinalNorm)});
  if (shape.tied) {
    units.front().front().tied_name = kHead;
  } else {
    units.back().push_back(table(kHead, params::Role::kHead));
  }
  return units;
}

Decoder::Decoder(const Shape& shape, const ops::Runtime& runtime, bool training)
    : shape_(shape),
      ops_(&ops::op_set(runtime.kernels, runtime.device)),
      store_(parameters(shape),
             {runtime.device, runtime.compute_type, training, runtime.weight_type}),
      frequencies_(tensors::from_values<float>(shape.rope.frequencies, runtime.device)),
      embedding_(store_.master({kEmbedding})),
      final_norm_(bind_norm(shape, store_, kFinalNorm)),
      head_(store_.compute({kHead})) {
  for (int64_t layer = 0; layer < shape.layers; ++layer) blocks_.emplace_back(shape, layer, store_);
}

std::vector<Segment> Decoder::body(const data::Batch& batch, Recompute recompute,
                                   KvCache* cache) const {
  const at::Device device = store_.options().device;
  const auto ids = tensors::from_values<int32_t>(batch.inputs, device).to(at::kLong);
  const ops::Mask mask(batch.positions, batch.rows, device);
  const auto angles = mask.positions().to(at::kFloat).view({-1, 1}) * frequencies_;
  const Pass pass{
      .ops = ops_,
      .mask = mask,
      .angles = {angles.cos().mul_(shape_.rope.amplitude),
                 angles.sin().mul_(shape_.rope.amplitude)},
      .mlp_keeps = recompute.selective ? ops::Keep::kNothing : ops::Keep::kProjections,
  };

  const auto look_up = [this, ids](const Signals&) -> Signals {
    return {{kStream, ops_->embedding(ids, embedding_)}};
  };
  std::vector<Segment> segments{
      {.name = "embedding", .run = look_up, .units = {store_.unit_of(kEmbedding)}}};
  for (size_t layer = 0; layer < blocks_.size(); ++layer) {
    ops::KvSlot* slot = cache == nullptr ? nullptr : &cache->slots[layer];
    const auto run = [block = &blocks_[layer], pass, slot](const Signals& in) -> Signals {
      return {{kStream, block->forward(in.at(kStream), pass, slot)}};
    };
    segments.push_back({.name = "block " + std::to_string(layer),
                        .reads = {kStream},
                        .run = run,
                        .recompute = recompute.whole_block(static_cast<int64_t>(layer)),
                        .units = {blocks_[layer].unit()}});
  }
  return segments;
}

std::vector<size_t> Decoder::head_units() const {
  return {store_.unit_of(kFinalNorm), store_.unit_of(kHead)};
}

Segment Decoder::loss_segment(const data::Batch& batch, const ops::LossOptions& loss) const {
  // Tokens that do not count never reach the head's product.
  std::vector<int64_t> counted;
  std::vector<int64_t> ids;
  for (size_t token = 0; token < batch.targets.size(); ++token) {
    if (batch.targets[token] == data::kIgnored) continue;
    counted.push_back(static_cast<int64_t>(token));
    ids.push_back(batch.targets[token]);
  }
  const auto rows = tensors::from_values<int64_t>(counted, store_.options().device);
  const auto targets = tensors::from_values<int64_t>(ids, store_.options().device);
  const auto run = [this, rows, targets, loss](const Signals& in) -> Signals {
    const at::Tensor& all = in.at(kStream);
    const auto stream = rows.numel() == all.size(0) ? all : all.index_select(0, rows);
    const auto result =
        ops_->head_loss(ops_->add_rms_norm(stream, {}, final_norm_).normed, head_, targets, loss);
    return {{kObjective, result.objective}, {kLossSums, result.sums}};
  };
  return {.name = "head",
          .reads = {kStream},
          .run = run,
          .units = head_units(),
          .adds_gradients_early = true};
}

at::Tensor Decoder::accumulate(const data::Batch& batch, const ops::LossOptions& loss,
                               Recompute recompute) {
  auto segments = body(batch, recompute, nullptr);
  segments.push_back(loss_segment(batch, loss));
  return run_forward_backward(segments, store_, kObjective).at(kLossSums);
}

double Decoder::score(const data::Batch& batch) const {
  auto segments = body(batch, Recompute::none(), nullptr);
  segments.push_back(loss_segment(
      batch, {.chunk = ops::default_loss_chunk(shape_.vocab, store_.options().device)}));
  return run_forward(segments).at(kLossSums)[0].item<double>();
}

at::Tensor Decoder::next_logits(std::span<const int32_t> ids, KvCache& cache) const {
  data::Batch batch{.rows = 1, .length = std::ssize(ids), .inputs = {ids.begin(), ids.end()}};
  batch.positions.resize(ids.size());
  std::iota(batch.positions.begin(), batch.positions.end(), static_cast<int32_t>(cache.length));
  cache.slots.resize(blocks_.size());
  cache.length += batch.length;

  auto segments = body(batch, Recompute::none(), &cache);
  const auto last_logits = [this](const Signals& in) -> Signals {
    const auto normed = ops_->add_rms_norm(in.at(kStream).slice(0, -1), {}, final_norm_).normed;
    const auto logits = normed.new_empty({1, shape_.vocab}, at::kFloat);
    ops::gemm_into(logits, normed, head_.value.t());
    return {{kLogits, logits[0]}};
  };
  segments.push_back(
      {.name = "head", .reads = {kStream}, .run = last_logits, .units = head_units()});
  return run_forward(segments).at(kLogits);
}

}  // namespace ingot::model
