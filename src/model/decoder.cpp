#include "model/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "model/network.h"
#include "model/signals.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

/// The tokens whose predictions count, and what they should predict. No other token reaches the
/// head's product.
struct Counted {
  std::vector<int64_t> tokens;
  std::vector<int64_t> targets;
};

at::Tensor rows_at(const at::Tensor& stream, const std::vector<int64_t>& tokens) {
  return stream.index_select(0, tensors::from_values<int64_t>(tokens, stream.device()));
}

Counted counted_in(const data::Batch& batch) {
  Counted counted;
  for (int64_t token = 0; token < std::ssize(batch.targets); ++token) {
    if (batch.targets[token] == data::kIgnored) continue;
    counted.tokens.push_back(token);
    counted.targets.push_back(batch.targets[token]);
  }
  return counted;
}

/// `tokens` holds each ending's ids but the last.
Counted counted_in(std::span<const Ending> endings, const Tokens& tokens) {
  Counted counted;
  int64_t start = 0;
  for (const auto& [ids, first] : endings) {
    for (int64_t target = first; target < std::ssize(ids); ++target) {
      counted.tokens.push_back(tokens.places()[start + target - 1]);
      counted.targets.push_back(ids[target]);
    }
    start += std::ssize(ids) - 1;
  }
  return counted;
}

void require_positions(const Tokens& tokens, int64_t rows) {
  if (std::ranges::max(tokens.positions()) < rows) return;
  throw InputError({.key = "eval.seq_len",
                    .cause = fmt::format("the model's table of positions ends at {}", rows),
                    .fix = "give at most that"});
}

}  // namespace

std::vector<params::UnitSpec> Decoder::parameters(const Shape& shape) {
  Inventory inventory(shape, nullptr);
  const Network network(inventory);
  return inventory.units();
}

Decoder::Decoder(Shape shape, const ops::Runtime& runtime, const parallel::Groups& groups,
                 const parallel::ParallelConfig& layout)
    : scoring_chunk(ops::default_loss_chunk(shape.vocab, runtime.device)),
      shape_(std::move(shape)),
      ops_(&ops::op_set(runtime.kernels, runtime.device)),
      store_(parameters(shape_),
             {runtime.device, runtime.compute_type, runtime.weight_type, groups, layout}) {
  Inventory inventory(shape_, &store_);
  network_ = std::make_unique<Network>(inventory);
}

Decoder::~Decoder() = default;

void Decoder::train_all_but(const params::Names& frozen) {
  store_.train_all_but(frozen);
  Inventory inventory(shape_, &store_);
  network_ = std::make_unique<Network>(inventory);
}

void Decoder::set_window(Window window, std::vector<Rope> ropes) {
  window_ = window;
  shape_.ropes = std::move(ropes);
}

Signals Decoder::run(const Tokens* tokens, Route route, const Training* training) const {
  if (tokens != nullptr && shape_.has_position_table()) require_positions(*tokens, shape_.context);
  std::vector<ops::Angles> angles;
  for (const Rope& rope : shape_.ropes) {
    if (tokens != nullptr) angles.push_back(tokens->angles(rope));
  }
  Pass pass{.ops = ops_, .type = store_.options().compute_type, .tokens = tokens, .angles = angles};
  route.pass = tokens == nullptr ? nullptr : &pass;
  route.seed = seed;
  if (training == nullptr) {
    route.depth = {iterations, iterations};
    return run_forward(network_->segments(route), store_);
  }
  pass.row_noise = training->row_noise;
  pass.sizes = training->sizes;
  if (training->recompute.selective) pass.mlp_keeps = ops::Keep::kNothing;
  route.depth = training->depth;
  route.recompute = training->recompute;
  return run_forward_backward(network_->segments(route), store_, signal::kObjective,
                              training->last_pass);
}

Signals Decoder::loss_pass(const data::Batch& batch, const Training* training) const {
  if (batch.rows == 0) return run(nullptr, {}, training);
  const at::Device device = store_.options().device;
  const Tokens tokens = Tokens::of_rows(batch, window_, device);
  const Counted counted = counted_in(batch);
  const auto finish = [&](const Head& head, const at::Tensor& stream, const Pass& pass) -> Signals {
    head.measure(stream, pass);
    const bool all = std::ssize(counted.tokens) == tokens.count();
    const auto loss = head.loss(
        all ? stream : rows_at(stream, counted.tokens),
        tensors::from_values<int64_t>(counted.targets, device),
        training == nullptr ? ops::LossOptions{.chunk = scoring_chunk} : training->loss, pass);
    return {{signal::kObjective, loss.objective}, {signal::kLossSums, loss.sums}};
  };
  return run(&tokens, {.finish = finish}, training);
}

at::Tensor Decoder::accumulate(const data::Batch& batch, const Training& training) {
  const auto signals = loss_pass(batch, &training);
  return batch.rows > 0 ? signals.at(signal::kLossSums)
                        : tensors::zeros({2}, at::kDouble, store_.options().device);
}

double Decoder::score(const data::Batch& batch) const {
  const auto signals = loss_pass(batch, nullptr);
  return batch.rows > 0 ? signals.at(signal::kLossSums)[0].item<double>() : 0;
}

std::vector<double> Decoder::score_endings(std::span<const Ending> endings) const {
  std::vector<std::span<const int32_t>> inputs;
  for (const Ending& ending : endings) {
    if (ending.ids.size() > 1) inputs.emplace_back(ending.ids.data(), ending.ids.size() - 1);
  }
  std::vector<double> sums(endings.size());
  if (inputs.empty()) {
    run(nullptr, {}, nullptr);
    return sums;
  }
  const at::Device device = store_.options().device;
  const bool share = std::ranges::none_of(shape_.ropes, &Rope::depends_on_length);
  const Tokens tokens = Tokens::of_sequences(inputs, share, device);
  const Counted counted = counted_in(endings, tokens);
  const auto finish = [&](const Head& head, const at::Tensor& stream, const Pass& pass) -> Signals {
    const auto loss = head.loss(rows_at(stream, counted.tokens),
                                tensors::from_values<int64_t>(counted.targets, device),
                                {.chunk = scoring_chunk}, pass);
    return {{signal::kResult, loss.losses}};
  };
  const auto losses =
      run(&tokens, {.finish = finish}, nullptr).at(signal::kResult).to(at::kCPU, at::kDouble);
  const auto* next = losses.const_data_ptr<double>();
  for (size_t index = 0; index < endings.size(); ++index) {
    const auto* end =
        next + std::max<int64_t>(std::ssize(endings[index].ids) - endings[index].first, 0);
    sums[index] = std::accumulate(std::exchange(next, end), end, 0.0);
  }
  return sums;
}

at::Tensor Decoder::next_logits(std::span<const Continuation> sequences) const {
  const at::Device device = store_.options().device;
  if (sequences.empty()) {
    run(nullptr, {}, nullptr);
    return tensors::empty({0, shape_.vocab}, at::kFloat, device);
  }
  const Tokens tokens = Tokens::of_continuations(sequences, device);
  std::vector<int64_t> lasts;
  for (const Continuation& sequence : sequences) {
    lasts.push_back((lasts.empty() ? -1 : lasts.back()) + std::ssize(sequence.ids));
  }
  const auto finish = [&](const Head& head, const at::Tensor& stream, const Pass& pass) -> Signals {
    return {{signal::kResult, head.logits(rows_at(stream, lasts), pass)}};
  };
  return run(&tokens, {.finish = finish}, nullptr).at(signal::kResult);
}

at::Tensor Decoder::next_logits(std::span<const int32_t> ids, KvCache& cache) const {
  const Continuation only{ids, &cache};
  return next_logits(std::span(&only, 1))[0];
}

}  // namespace ingot::model
