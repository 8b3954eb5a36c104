#include "model/decoder.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "model/balance.h"
#include "model/cost.h"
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

Signals Decoder::run(const Tokens& tokens, Route route, const Training* training,
                     bool backward) const {
  if (shape_.has_position_table() && std::ranges::max(tokens.positions()) >= shape_.context)
    throw std::logic_error("a sequence has passed the end of the table of positions");
  std::vector<ops::Angles> angles;
  angles.reserve(shape_.ropes.size());
  for (const Rope& rope : shape_.ropes) angles.push_back(tokens.angles(rope));
  const auto& options = store_.options();
  const Team team(*options.groups.tensor, tokens.count(),
                  tensor_chunks(shape_, options.layout, tokens.count(), options.device));
  Pass pass{.ops = ops_,
            .type = options.compute_type,
            .tokens = &tokens,
            .team = &team,
            .angles = angles};
  route.pass = &pass;
  route.seed = seed;
  route.depth = training == nullptr ? Depth{iterations, iterations} : training->depth;
  if (training != nullptr) {
    pass.row_noise = training->row_noise;
    pass.balance = training->balance;
  }
  if (training == nullptr || !backward) return run_forward(network_->segments(route), store_);
  pass.sizes = training->sizes;
  if (training->recompute.selective) pass.mlp_keeps = ops::Keep::kNothing;
  route.recompute = training->recompute;
  return run_forward_backward(network_->segments(route), store_, signal::kObjective,
                              training->last_pass);
}

Signals Decoder::run_on_rows(const data::Batch& batch, const Training* training, Goal goal) const {
  // An idle rank still has weights and experts that others need, so it passes a token of padding.
  static const data::Batch idle{.rows = 1,
                                .length = 1,
                                .inputs = {0},
                                .targets = {data::kIgnored},
                                .positions = {0},
                                .filled = {0}};
  const data::Batch& rows = batch.rows > 0 ? batch : idle;
  const at::Device device = store_.options().device;
  const Tokens tokens = Tokens::of_rows(rows, window_, device);
  const Counted counted = counted_in(rows);
  if (training != nullptr && training->balance != nullptr) training->balance->begin_pass(rows.rows);
  const auto finish = [&](const Head& head, const at::Tensor& own, const Pass& pass) -> Signals {
    if (pass.balance != nullptr) pass.balance->end_pass(training->last_pass);
    if (goal == Goal::kRoutes) return {};
    const auto stream = pass.team->gather(own);
    head.measure(stream, pass);
    const bool all = std::ssize(counted.tokens) == tokens.count();
    const auto loss = head.loss(
        all ? stream : rows_at(stream, counted.tokens),
        tensors::from_values<int64_t>(counted.targets, device),
        training == nullptr ? ops::LossOptions{.chunk = scoring_chunk} : training->loss, pass);
    return {{signal::kObjective, loss.objective}, {signal::kLossSums, loss.sums}};
  };
  return run(tokens, {.finish = finish}, training, goal == Goal::kGradient);
}

at::Tensor Decoder::accumulate(const data::Batch& batch, const Training& training) {
  return run_on_rows(batch, &training, Goal::kGradient).at(signal::kLossSums);
}

void Decoder::look_ahead(const data::Batch& batch, const Training& training) const {
  run_on_rows(batch, &training, Goal::kRoutes);
}

double Decoder::score(const data::Batch& batch) const {
  return run_on_rows(batch, nullptr, Goal::kLoss).at(signal::kLossSums)[0].item<double>();
}

std::vector<double> Decoder::score_endings(std::span<const Ending> endings) const {
  std::vector<std::span<const int32_t>> inputs;
  for (const Ending& ending : endings) {
    if (ending.ids.size() > 1) inputs.emplace_back(ending.ids.data(), ending.ids.size() - 1);
  }
  std::vector<double> sums(endings.size());
  if (inputs.empty()) {
    score({});
    return sums;
  }
  const at::Device device = store_.options().device;
  const bool share = std::ranges::none_of(shape_.ropes, &Rope::depends_on_length);
  const Tokens tokens = Tokens::of_sequences(inputs, share, device);
  const Counted counted = counted_in(endings, tokens);
  const auto finish = [&](const Head& head, const at::Tensor& stream, const Pass& pass) -> Signals {
    const auto loss = head.loss(rows_at(pass.team->gather(stream), counted.tokens),
                                tensors::from_values<int64_t>(counted.targets, device),
                                {.chunk = scoring_chunk}, pass);
    return {{signal::kResult, loss.losses}};
  };
  const auto losses = run(tokens, {.finish = finish}).at(signal::kResult).to(at::kCPU, at::kDouble);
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
    score({});
    return tensors::empty({0, shape_.vocab}, at::kFloat, device);
  }
  const Tokens tokens = Tokens::of_continuations(sequences, device);
  std::vector<int64_t> lasts;
  for (const Continuation& sequence : sequences) {
    lasts.push_back((lasts.empty() ? -1 : lasts.back()) + std::ssize(sequence.ids));
  }
  const auto finish = [&](const Head& head, const at::Tensor& stream, const Pass& pass) -> Signals {
    return {{signal::kResult, head.logits(rows_at(pass.team->gather(stream), lasts), pass)}};
  };
  return run(tokens, {.finish = finish}).at(signal::kResult);
}

at::Tensor Decoder::next_logits(std::span<const int32_t> ids, KvCache& cache) const {
  const Continuation only{ids, &cache};
  return next_logits(std::span(&only, 1))[0];
}

}  // namespace ingot::model
