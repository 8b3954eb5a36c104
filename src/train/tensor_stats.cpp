#include <ATen/TensorOperators.h>

#include <cmath>

#include "train/journal.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

constexpr int64_t kBins = 64;

/// Equal bins from `low` to `high`. If those are equal, the first holds everything.
std::vector<int64_t> histogram(const at::Tensor& tensor, double low, double high) {
  constexpr int64_t kPiece = int64_t{1} << 20;  // so that the temporaries stay small
  const double scale = high > low ? kBins / (high - low) : 0;
  const auto counts = tensor.new_zeros({kBins}, at::kLong);
  for (const auto& piece : tensor.view(-1).split(kPiece)) {
    const auto bins = ((piece.to(at::kDouble) - low) * scale).clamp_max(kBins - 1).to(at::kLong);
    counts.add_(bins.bincount({}, kBins));
  }
  const auto host = counts.cpu();
  return {host.const_data_ptr<int64_t>(), host.const_data_ptr<int64_t>() + kBins};
}

double sum_squares(const Trainer& trainer, const at::Tensor& tensor) {
  return trainer.model.ops().sum_squares(tensor).item<double>();
}

Json describe(const Trainer& trainer, const at::Tensor& tensor) {
  const auto low = tensor.min().item<double>();
  const auto high = tensor.max().item<double>();
  return {{"norm", std::sqrt(sum_squares(trainer, tensor))},
          {"min", low},
          {"max", high},
          {"histogram", std::isfinite(high - low) ? Json(histogram(tensor, low, high)) : Json()}};
}

class TensorStats final : public Observer {
 public:
  TensorStats(const Plan& plan, const RunFolder& folder)
      : interval_(plan.config.log.tensor_stats), journal_(folder.tensor_stats()) {}

  void before_update(const Trainer& trainer) override {
    const int64_t step = trainer.position.step + 1;
    if (!StepEvent::is_due(step, interval_)) return;
    const Activity activity("tensor statistics");
    for (const auto& parameter : trainer.model.store().parameters()) {
      journal_.append({{"step", step},
                       {"name", parameter.spec.name},
                       {"weight", describe(trainer, parameter.buffers.master)},
                       {"grad", describe(trainer, parameter.buffers.grad)}});
    }
  }

  void after_step(StepEvent& event) override {
    if (!event.due(interval_)) return;
    for (const auto& [name, weight] : event.trainer.model.store().named_weights()) {
      event.extra["weight_rms/" + name] =
          std::sqrt(sum_squares(event.trainer, weight) / static_cast<double>(weight.numel()));
    }
  }

 private:
  int64_t interval_;
  Journal journal_;
};

}  // namespace

std::unique_ptr<Observer> make_tensor_stats(const Plan& plan, const RunFolder& folder) {
  return std::make_unique<TensorStats>(plan, folder);
}

}  // namespace ingot::train
