#include "train/layouts.h"

#include <array>

#include "base/units.h"

namespace ingot::train {
namespace {

/// Gathering and reducing, if a rank sent every byte.
double shard_traffic(const RunConfig& run, const Workload& work) {
  const auto units = unit_bytes(run, work);
  const auto passes = static_cast<double>(passes_of(run, work.ranks));
  double bytes = 0;
  bool reached = false;
  const auto loops = model::looped_units(work.shape);
  const model::RecurrenceConfig& keys = run.recurrence;
  const auto depth =
      work.shape.loop
          ? keys.expected(keys.targets(run.train.steps.value(), run.train.steps.value()))
          : model::MeanDepth();
  for (size_t unit = 0; unit < units.size(); ++unit) {
    reached = reached || units[unit].gradient > 0;
    const bool is_block = unit > 0 && unit + 1 < units.size();
    const bool twice = is_block ? reached : unit == 0 && work.shape.tied;
    const model::MeanDepth runs = loops[unit] ? depth : model::MeanDepth();
    bytes += units[unit].gathered *
             (run.parallel.reshard ? passes * (runs.iterations + (twice ? runs.graded : 0)) : 1);
    bytes += units[unit].gradient * (run.parallel.reduce == parallel::Reduce::kMicro ? passes : 1);
  }
  return bytes;
}

struct Habits {
  bool reshard;
  parallel::Reduce reduce;
  bool offload;
};

/// From the one that sends least to the one that holds least.
constexpr std::array<Habits, 4> kHabits{{{false, parallel::Reduce::kStep, false},
                                         {true, parallel::Reduce::kStep, false},
                                         {true, parallel::Reduce::kMicro, false},
                                         {true, parallel::Reduce::kMicro, true}}};

}  // namespace

double sent_bytes(const RunConfig& run, const Workload& work) {
  const parallel::Mesh mesh = run.parallel.mesh(work.ranks);
  const auto shards = static_cast<double>(mesh.shard);
  const auto replicas = static_cast<double>(mesh.replicate);
  double bytes = shard_traffic(run, work) * (shards - 1) / shards;
  for (const UnitBytes& unit : unit_bytes(run, work)) {
    bytes += 2 * unit.gradient / shards * (replicas - 1) / replicas;
  }
  // A whole matrix comes to its owner from one replica, and its direction goes to all.
  for (const auto& subject : optim::subjects_of(run.optim, work.units, work.frozen)) {
    if (subject.algorithm->is_elementwise()) continue;
    const double copies = (shards - 1) / shards + replicas - 1 / shards;
    bytes += static_cast<double>(sizeof(float) * subject.size()) * copies / (shards * replicas);
  }
  return bytes;
}

std::vector<Layout> fitting_layouts(const Plan& plan) {
  RunConfig open = plan.config;
  if (plan.chosen.contains("train.micro_batch")) open.train.micro_batch.reset();
  if (plan.chosen.contains("train.recompute")) open.train.recompute.reset();
  if (plan.chosen.contains("train.loss_chunk")) open.train.loss_chunk.reset();
  const Workload& work = plan.work;
  std::vector<Layout> layouts;
  for (const int64_t shard : divisors(work.ranks)) {
    for (const auto& [reshard, reduce, offload] : kHabits) {
      if (offload ? work.device.is_cpu() : shard == 1 && !reshard) continue;
      RunConfig run = open;
      run.parallel = {.replicate = work.ranks / shard,
                      .shard = shard,
                      .reshard = reshard,
                      .reduce = reduce,
                      .offload = offload};
      const MemoryEstimate memory = fit_memory(run, work);
      if (!fits_well(memory, work)) continue;
      layouts.push_back({run, memory, sent_bytes(run, work)});
      break;
    }
  }
  return layouts;
}

}  // namespace ingot::train
