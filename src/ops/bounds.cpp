#include "ops/bounds.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/stopwatch.h"
#include "ops/device.h"
#include "ops/gemm.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

struct Trial {
  double amount;
  std::function<void()> run;
};

/// The most that any of the trials gets done in a second.
double best_rate(const std::vector<Trial>& trials, c10::Device device, double seconds) {
  // One trial on a GPU is over too soon to be timed.
  const int repeats = device.is_cpu() ? 1 : 8;
  double best = 0;
  for (const Stopwatch total; best == 0 || total.seconds() < seconds;) {
    for (const auto& [amount, run] : trials) {
      wait_for(device);
      const Stopwatch clock;
      for (int repeat = 0; repeat < repeats; ++repeat) run();
      wait_for(device);
      best = std::max(best, repeats * amount / clock.seconds());
    }
  }
  return best;
}

}  // namespace

int64_t efficient_gemm_size(c10::Device device) { return device.is_cpu() ? 768 : 4096; }

double measure_gemm_rate(int64_t size, c10::ScalarType type, c10::Device device, double seconds) {
  const auto a = tensors::indices(size * size, device).sin().to(type).view({size, size});
  const auto b = a.cos();
  const auto out = gemm(a, b);
  const double flops = 2 * std::pow(size, 3);
  std::vector<Trial> trials;
  for (const auto& right : {b, b.t()}) {
    trials.push_back({flops, [=] { gemm_into(out, a, right); }});
    if (packs_products(a)) trials.push_back({flops, [=] { library_gemm_into(out, a, right); }});
  }
  return best_rate(trials, device, seconds);
}

MemoryRates measure_memory_rates(c10::Device device, double seconds) {
  constexpr int64_t kWidth = 1024;
  const double bytes = std::min(512e6, memory_bytes(device) / 16);
  const auto halves =
      tensors::empty({2, static_cast<int64_t>(bytes / 8 / kWidth), kWidth}, at::kFloat, device)
          .fill_(1);
  const auto all = halves.view({-1, kWidth});
  const auto size = static_cast<double>(all.nbytes());
  const double reading =
      best_rate({{size, [=] { gemm(all.narrow(0, 0, 1), all.t()); }}, {size, [=] { all.sum(); }}},
                device, seconds / 2);
  const double writing =
      best_rate({{size, [=] { halves[0].copy_(halves[1]); }}, {2 * size, [=] { all.mul_(1); }}},
                device, seconds / 2);
  return {reading, std::max(reading, writing)};
}

}  // namespace ingot::ops
