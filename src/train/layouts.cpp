#include "train/layouts.h"

#include <array>
#include <cmath>

#include "model/layout.h"
#include "params/split.h"

namespace ingot::train {
namespace {

/// Of what a collective moves, the share that a member sends.
double others_share(int64_t members) {
  return static_cast<double>(members - 1) / static_cast<double>(members);
}

/// Gathering weights and summing gradients.
double weight_traffic(const RunConfig& run, const Workload& work) {
  const auto units = unit_bytes(run, work);
  const auto passes = static_cast<double>(passes_of(run, work));
  const double forwards = looks_ahead(run, work) ? 2 : 1;
  double bytes = 0;
  bool reached = false;
  for (size_t index = 0; index < units.size(); ++index) {
    const UnitBytes& unit = units[index];
    reached = reached || unit.gradient > 0;
    const bool is_block = index > 0 && index + 1 < units.size();
    const bool twice = is_block ? reached : index == 0 && work.shape.tied;
    const model::MeanDepth runs =
        work.loops[index] ? expected_depth(run, work, run.train.steps.value()) : model::MeanDepth();
    const double gathers = run.parallel.reshard
                               ? passes * (forwards * runs.iterations + (twice ? runs.graded : 0))
                               : 1;
    const double sums =
        run.parallel.reduce == parallel::Reduce::kMicro && unit.gathered > 0 ? passes : 1;
    bytes += (unit.gathered * gathers + unit.gradient * sums) * others_share(unit.mesh.pieces());
    bytes += 2 * unit.gradient / static_cast<double>(unit.mesh.pieces()) *
             others_share(unit.mesh.replicas());
    bytes += 2 * unit.copied * sums * others_share(unit.mesh.tensor);
  }
  return bytes;
}

/// A whole matrix comes to its owner from one replica, and its direction goes to all.
double matrix_traffic(const RunConfig& run, const Workload& work) {
  double bytes = 0;
  for (const auto& subject : work.subjects) {
    if (subject.algorithm->is_elementwise()) continue;
    const parallel::Mesh mesh =
        params::mesh_for(subject.members.front().kind, run.parallel.mesh(work.ranks));
    const double copies =
        2 * others_share(mesh.pieces() * mesh.tensor) + static_cast<double>(mesh.replicas() - 1);
    bytes += static_cast<double>(sizeof(float) * subject.size()) * copies;
  }
  return bytes / static_cast<double>(work.ranks);
}

/// Into and out of the branches, and to and from the experts.
double token_traffic(const RunConfig& run, const Workload& work) {
  const model::Shape& shape = work.shape;
  const parallel::Mesh mesh = run.parallel.mesh(work.ranks);
  const double forwards = looks_ahead(run, work) ? 2 : 1;
  const auto active = static_cast<double>(shape.experts ? shape.experts->router.active : 0);
  const double visits =
      static_cast<double>(mesh.expert - 1) * (1 - std::pow(others_share(mesh.expert), active));
  double vectors = 0;  // in the compute type
  for (int64_t layer = 0; layer < shape.depth(); ++layer) {
    const model::MeanDepth runs = shape.loops(layer)
                                      ? expected_depth(run, work, run.train.steps.value())
                                      : model::MeanDepth();
    const double backwards = run.train.recompute.value().whole_block(layer) ? 2 : 1;
    vectors += (forwards * runs.iterations + backwards * runs.graded) *
               (4 * others_share(mesh.tensor) + (shape.layers[layer].sparse ? 2 * visits : 0));
  }
  const double ends = (3 + forwards) * sizeof(float) * others_share(mesh.tensor);
  return (vectors * static_cast<double>(compute_bytes(run)) + ends) *
         static_cast<double>(shape.width * run.train.batch_size.value() *
                             run.train.seq_len.value()) /
         static_cast<double>(mesh.data_ranks());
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

template <class Filter>
std::vector<Layout> layouts_where(const Plan& plan, const Filter& wanted) {
  RunConfig open = plan.config;
  for (const auto& key : config::Keys::of(open).list()) {
    if (std::ranges::count(kFittedKeys, key.name) > 0 && plan.chosen.contains(key.name))
      key.read(config::Value::plain("auto"), key.name);
  }
  const Workload& work = plan.work;
  std::vector<Layout> layouts;
  for (const parallel::Mesh& mesh : model::possible_meshes(work.shape, work.ranks)) {
    if (!wanted(mesh, mesh.tensor == open.parallel.tensor && mesh.expert == open.parallel.expert))
      continue;
    for (const auto& [reshard, reduce, offload] : kHabits) {
      if (offload ? work.device.is_cpu() : mesh.shard == 1 && !reshard) continue;
      RunConfig run = open;
      run.parallel = {.replicate = mesh.replicate,
                      .shard = mesh.shard,
                      .tensor = mesh.tensor,
                      .expert = mesh.expert,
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

}  // namespace

double sent_bytes(const RunConfig& run, const Workload& work) {
  return weight_traffic(run, work) + matrix_traffic(run, work) + token_traffic(run, work);
}

std::vector<Layout> fitting_layouts(const Plan& plan) {
  return layouts_where(
      plan, [](const parallel::Mesh& /*mesh*/, bool same_groups) { return same_groups; });
}

std::vector<Layout> other_layouts(const Plan& plan) {
  // More would span hosts, whose links are too slow for a collective in each branch.
  constexpr int64_t kLargestTensorGroup = 8;
  return layouts_where(plan, [](const parallel::Mesh& mesh, bool same_groups) {
    return !same_groups && mesh.replicate == 1 && mesh.tensor <= kLargestTensorGroup;
  });
}

}  // namespace ingot::train
