#include "parallel/preflight.h"

#include <ATen/TensorOperators.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/stopwatch.h"

namespace ingot::parallel {
namespace {

constexpr int64_t kKiB = 1024;
constexpr std::array<int64_t, 8> kSizesInKiB{1, 4, 64, 256, kKiB, 8 * kKiB, 32 * kKiB, 128 * kKiB};
constexpr int kWarmUpRounds = 10;
constexpr int kTimedRounds = 50;
/// The buffer, the values that should come, and what it takes to make them.
constexpr double kBuffersNeeded = 6;
/// Prime, so that a piece in the wrong place shows.
constexpr int64_t kPeriod = 251;

enum class Collective { kAllReduce, kAllGather, kReduceScatter };
constexpr std::array<std::string_view, 3> kCollectiveNames{"all-reduce", "all-gather",
                                                           "reduce-scatter"};

/// One collective on one buffer.
class Trial {
 public:
  Trial(Group& group, Collective collective, at::Tensor buffer)
      : group_(&group),
        collective_(collective),
        buffer_(std::move(buffer)),
        cuts_(even_cuts(buffer_.numel(), group.size())) {}

  void run() const {
    if (collective_ == Collective::kAllReduce) {
      group_->all_reduce(buffer_, Reduction::kSum).wait();
    } else if (collective_ == Collective::kAllGather) {
      group_->all_gather(buffer_, cuts_).wait();
    } else {
      group_->reduce_scatter(buffer_, cuts_).wait();
    }
    if (!buffer_.is_cpu()) buffer_[0].item();
  }

  /// Leaves zeros, which later rounds cannot overflow.
  bool gives_right_values() const {
    buffer_.copy_(tiled(values_of(group_->rank())));
    run();
    const bool right = compared(buffer_).equal(compared(expected()));
    buffer_.zero_();
    return right;
  }

 private:
  /// One period. The integers are so small that their sum is exact in fp32 for any number of ranks.
  at::Tensor values_of(int64_t rank) const {
    const auto indices = buffer_.new_ones({kPeriod}, at::kLong).cumsum(0);
    return (indices * (rank + 1) + rank).remainder(kPeriod).remainder(8).to(at::kFloat);
  }

  at::Tensor tiled(const at::Tensor& period) const {
    const int64_t size = buffer_.numel();
    return period.to(buffer_.scalar_type()).repeat(size / kPeriod + 1).narrow(0, 0, size);
  }

  at::Tensor expected() const {
    if (collective_ != Collective::kAllGather) {
      auto sum = values_of(0);
      for (int64_t rank = 1; rank < group_->size(); ++rank) sum.add_(values_of(rank));
      return tiled(sum);
    }
    auto whole = buffer_.new_empty(buffer_.sizes());
    for (int64_t rank = 0; rank < group_->size(); ++rank) {
      const int64_t size = cuts_[rank + 1] - cuts_[rank];
      whole.narrow(0, cuts_[rank], size)
          .copy_(values_of(rank).roll(-cuts_[rank]).repeat(size / kPeriod + 1).narrow(0, 0, size));
    }
    return whole;
  }

  at::Tensor compared(const at::Tensor& whole) const {
    if (collective_ != Collective::kReduceScatter) return whole;
    return whole.slice(0, cuts_[group_->rank()], cuts_[group_->rank() + 1]);
  }

  Group* group_;
  Collective collective_;
  at::Tensor buffer_;
  Cuts cuts_;
};

Json measure(Group& group, Collective collective, const at::Tensor& buffer) {
  const std::string_view name = kCollectiveNames.at(static_cast<size_t>(collective));
  const char* type = buffer.scalar_type() == at::kFloat ? "fp32" : "bf16";
  const Trial trial(group, collective, buffer);
  const auto check = [&] {
    if (trial.gives_right_values()) return;
    throw std::runtime_error(
        fmt::format("preflight: {} of {} bytes of {} gave a wrong value\n  fix: check that host's "
                    "memory and network, and leave it out",
                    name, buffer.nbytes(), type));
  };
  check();
  for (int round = 1; round < kWarmUpRounds; ++round) trial.run();
  std::array<double, kTimedRounds> seconds{};
  for (double& each : seconds) {
    const Stopwatch clock;
    trial.run();
    each = clock.seconds();
  }
  check();
  std::ranges::sort(seconds);
  const double median = seconds[kTimedRounds / 2];
  const auto ranks = static_cast<double>(group.size());
  const double sent = static_cast<double>(buffer.nbytes()) * (ranks - 1) / ranks *
                      (collective == Collective::kAllReduce ? 2 : 1);
  return {{"collective", name},
          {"type", type},
          {"bytes", buffer.nbytes()},
          {"min_seconds", seconds.front()},
          {"median_seconds", median},
          {"p99_seconds", seconds[kTimedRounds * 99 / 100]},
          {"bytes_per_second", sent / median}};
}

}  // namespace

Json run_preflight(Group& group, const Preflight& preflight) {
  Json results = Json::array();
  for (const at::Tensor& like : preflight.samples) {
    for (const int64_t kib : kSizesInKiB) {
      if (static_cast<double>(kib * kKiB) * kBuffersNeeded > preflight.spare_bytes) break;
      const auto buffer = like.new_empty({kib * kKiB / like.element_size()});
      for (const auto collective :
           {Collective::kAllReduce, Collective::kAllGather, Collective::kReduceScatter}) {
        results.push_back(measure(group, collective, buffer));
      }
    }
  }
  return results;
}

}  // namespace ingot::parallel
