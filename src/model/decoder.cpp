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

at::Tensor scaled(const at::Tensor& x, double factor) { return factor == 1 ? x : x * factor; }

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
  units.front().front().export_scale = shape.embed_scale;
  units.back().front().export_scale = shape.output_scale / (shape.tied ? shape.embed_scale : 1);
  if (shape.tied) {
    units.front().front().tied_name = kHead;
  } else {
    units.back().push_back(table(kHead, params::Role::kHead));
  }
  return units;
}

Decoder::Decoder(const Shape& shape, const ops::Runtime& runtime, const parallel::Groups& groups,
                 const parallel::ParallelConfig& layout)
    : scoring_chunk(ops::default_loss_chunk(shape.vocab, runtime.device)),
      shape_(shape),
      ops_(&ops::op_set(runtime.kernels, runtime.device)),
      store_(parameters(shape),
             {runtime.device, runtime.compute_type, runtime.weight_type, groups, layout}),
      frequencies_(tensors::from_values<float>(shape.rope.frequencies, runtime.device)) {
  bind();
}

void Decoder::bind() {
  embedding_ = store_.master({kEmbedding});
  blocks_.clear();
  for (int64_t layer = 0; layer < shape_.layers; ++layer)
    blocks_.emplace_back(shape_, layer, store_);
  final_norm_ = bind_norm(shape_, store_, kFinalNorm);
  head_ = store_.compute({kHead});
}

void Decoder::train_all_but(const params::Names& frozen) {
  store_.train_all_but(frozen);
  bind();
}

std::vector<Segment> Decoder::outline() const {
  const auto unit_of = [&](const char* name) { return store_.parameter(name).unit; };
  std::vector<Segment> segments{
      {.name = "embedding", .units = {unit_of(kEmbedding)}, .backward_reads_weights = false}};
  for (size_t layer = 0; layer < blocks_.size(); ++layer) {
    segments.push_back(
        {.name = "block " + std::to_string(layer), .units = {blocks_[layer].unit()}});
  }
  segments.push_back(
      {.name = "head", .units = {unit_of(kFinalNorm)}, .adds_gradients_early = true});
  if (shape_.tied) segments.back().units.push_back(unit_of(kHead));
  return segments;
}

std::vector<Segment> Decoder::body(const data::Batch& batch, const Training& training,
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
      .mlp_keeps = training.recompute.selective ? ops::Keep::kNothing : ops::Keep::kProjections,
      .sizes = training.sizes,
  };

  auto segments = outline();
  segments.front().run = [this, ids, sizes = pass.sizes](const Signals&) -> Signals {
    const auto rows = ops_->embedding(ids, embedding_);
    if (sizes != nullptr) sizes->add(ActivationSizes::kEmbed, rows);
    return {{kStream, scaled(rows, shape_.embed_scale)}};
  };
  for (size_t layer = 0; layer < blocks_.size(); ++layer) {
    Segment& segment = segments[layer + 1];
    ops::KvSlot* slot = cache == nullptr ? nullptr : &cache->slots[layer];
    segment.reads = {kStream};
    segment.recompute = training.recompute.whole_block(static_cast<int64_t>(layer));
    segment.run = [block = &blocks_[layer], own = pass,
                   slot](const Signals& in) mutable -> Signals {
      auto stream = block->forward(in.at(kStream), own, slot);
      own.sizes = nullptr;  // a second run is a recomputation
      return {{kStream, stream}};
    };
  }
  segments.back().reads = {kStream};
  return segments;
}

at::Tensor Decoder::head_input(const at::Tensor& stream) const {
  return scaled(ops_->add_rms_norm(stream, {}, final_norm_).normed, shape_.output_scale);
}

std::vector<Segment> Decoder::loss_pass(const data::Batch& batch, const Training& training) const {
  if (batch.rows == 0) return outline();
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
  auto segments = body(batch, training, nullptr);
  segments.back().run = [this, rows, targets, training](const Signals& in) -> Signals {
    const at::Tensor& all = in.at(kStream);
    if (training.sizes != nullptr) {
      training.sizes->add_projected(ActivationSizes::kLogits, head_input(all), {head_},
                                    {shape_.vocab});
    }
    const auto stream = rows.numel() == all.size(0) ? all : all.index_select(0, rows);
    const auto result = ops_->head_loss(head_input(stream), head_, targets, training.loss);
    return {{kObjective, result.objective}, {kLossSums, result.sums}};
  };
  return segments;
}

at::Tensor Decoder::accumulate(const data::Batch& batch, const Training& training) {
  const auto signals =
      run_forward_backward(loss_pass(batch, training), store_, kObjective, training.last_pass);
  return batch.rows > 0 ? signals.at(kLossSums) : frequencies_.new_zeros({2}, at::kDouble);
}

double Decoder::score(const data::Batch& batch) const {
  const auto signals = run_forward(loss_pass(batch, {.loss = {.chunk = scoring_chunk}}), store_);
  return batch.rows > 0 ? signals.at(kLossSums)[0].item<double>() : 0;
}

at::Tensor Decoder::next_logits(std::span<const int32_t> ids, KvCache& cache) const {
  data::Batch batch{.rows = 1, .length = std::ssize(ids), .inputs = {ids.begin(), ids.end()}};
  batch.positions.resize(ids.size());
  std::iota(batch.positions.begin(), batch.positions.end(), static_cast<int32_t>(cache.length));
  cache.slots.resize(blocks_.size());
  cache.length += batch.length;

  auto segments = body(batch, {}, &cache);
  segments.back().run = [this](const Signals& in) -> Signals {
    const auto normed = head_input(in.at(kStream).slice(0, -1));
    const auto logits = normed.new_empty({1, shape_.vocab}, at::kFloat);
    ops::gemm_into(logits, normed, head_.value.t());
    return {{kLogits, logits[0]}};
  };
  return run_forward(segments, store_).at(kLogits);
}

}  // namespace ingot::model
