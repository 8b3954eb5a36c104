#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>

#include <cmath>
#include <limits>

#include "optim/norms.h"
#include "parallel/world.h"
#include "train/journal.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

constexpr int64_t kBins = 64;

/// fp64 [2]: minus the smallest element, and the largest.
at::Tensor extremes_of(const at::Tensor& flat) {
  if (flat.numel() == 0)
    return flat.new_full({2}, -std::numeric_limits<double>::infinity(), at::kDouble);
  return at::stack({-flat.min(), flat.max()}).to(at::kDouble);
}

/// fp64 counts in equal bins from `low` to `high`. If those are equal, the first holds everything.
at::Tensor histogram(const at::Tensor& flat, double low, double high) {
  constexpr int64_t kPiece = int64_t{1} << 20;  // so that the temporaries stay small
  const double scale = high > low ? kBins / (high - low) : 0;
  auto counts = flat.new_zeros({kBins}, at::kDouble);
  if (flat.numel() == 0 || !std::isfinite(high - low)) return counts;
  for (const auto& piece : flat.split(kPiece)) {
    const auto bins = ((piece.to(at::kDouble) - low) * scale).clamp_max(kBins - 1).to(at::kLong);
    counts.add_(bins.bincount({}, kBins));
  }
  return counts;
}

/// Of whole tensors, from the parts that this rank counts.
std::vector<Json> describe(const ops::Tensors& parts, const Trainer& trainer) {
  parallel::Group& ranks = *trainer.model.store().options().groups.all;
  ops::Tensors own;
  for (const auto& part : parts) own.push_back(extremes_of(part));
  const auto extremes = at::stack(own).cpu();
  ranks.all_reduce(extremes.view(-1), parallel::Reduction::kMax).wait();
  const auto* ends = extremes.const_data_ptr<double>();
  for (size_t index = 0; index < parts.size(); ++index) {
    own[index] = histogram(parts[index], -ends[2 * index], ends[2 * index + 1]);
  }
  const auto counts = optim::summed_over(at::stack(own), ranks);
  const auto squares = optim::squared_norms(parts, ranks, trainer.optimizer.ops());

  std::vector<Json> described;
  for (size_t index = 0; index < parts.size(); ++index) {
    const double low = -ends[2 * index];
    const double high = ends[2 * index + 1];
    const auto bins = std::span(counts).subspan(index * kBins, kBins);
    described.push_back({{"norm", std::sqrt(squares[index])},
                         {"min", low},
                         {"max", high},
                         {"histogram", std::isfinite(high - low)
                                           ? Json(std::vector<int64_t>(bins.begin(), bins.end()))
                                           : Json()}});
  }
  return described;
}

class TensorStats final : public Observer {
 public:
  TensorStats(const Plan& plan, const RunFolder& folder) : interval_(plan.config.log.tensor_stats) {
    if (parallel::world().leads()) journal_.emplace(folder.tensor_stats());
  }

  void before_update(const Trainer& trainer) override {
    const int64_t step = trainer.position.step + 1;
    if (!StepEvent::is_due(step, interval_)) return;
    const Activity activity("tensor statistics");
    std::vector<std::string> names;
    ops::Tensors parts;
    for (const auto& parameter : trainer.model.store().parameters()) {
      const bool is_router_bias = parameter.spec.kind == params::Kind::kStatistic;
      if (!parameter.is_trained() && !is_router_bias) continue;
      names.push_back(parameter.spec.name);
      const auto weight = parameter.counted_part(parameter.kept.master);
      parts.insert(parts.end(),
                   {weight, is_router_bias ? weight.new_zeros(weight.sizes())
                                           : parameter.counted_part(parameter.kept.grad)});
    }
    const auto described = describe(parts, trainer);
    for (size_t index = 0; journal_ && index < names.size(); ++index) {
      journal_->append({{"step", step},
                        {"name", names[index]},
                        {"weight", described[2 * index]},
                        {"grad", described[2 * index + 1]}});
    }
  }

  void after_step(StepEvent& event) override {
    if (!event.due(interval_)) return;
    const auto squares = event.trainer.squared_weight_norms();
    auto square = squares.begin();
    for (const auto& parameter : event.trainer.model.store().parameters()) {
      const double rms = std::sqrt(*square++ / static_cast<double>(parameter.spec.size()));
      if (parameter.is_trained()) event.extra["weight_rms/" + parameter.spec.name] = rms;
    }
  }

 private:
  int64_t interval_;
  std::optional<Journal> journal_;  // the leader's
};

}  // namespace

std::unique_ptr<Observer> make_tensor_stats(const Plan& plan, const RunFolder& folder) {
  return std::make_unique<TensorStats>(plan, folder);
}

}  // namespace ingot::train
