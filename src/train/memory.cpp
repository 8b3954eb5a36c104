#include "train/memory.h"

#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"
#include "model/cost.h"
#include "ops/cpu/attention.h"
#include "params/split.h"

namespace ingot::train {
namespace {

using model::Recompute;

/// In one pass. Enough for efficient products; more only costs memory and cache.
constexpr int64_t kTokensPerThread = 512;
/// Each expert gets only a share of a pass, and a step of one pass needs no look-ahead.
constexpr int64_t kTokensPerThreadWithExperts = 2048;
constexpr int64_t kTokensPerGpu = 32768;
constexpr int64_t kSmallestChunk = 32;
constexpr double kProgramBytes = 175e6;
constexpr double kMpiBytes = 25e6;
/// The products' code and scratch space for experts' blocks, which come in many sizes.
constexpr double kExpertProductBytes = 60e6;
constexpr double kGpuContextBytes = 1e9;
/// Other processes need some memory too.
constexpr double kUsableShare = 0.8;

double bytes_of(const optim::StateSpec& state, const RunConfig& run) {
  return static_cast<double>(c10::multiply_integers(state.shape) *
                             c10::elementSize(optim::type_of(state, run.weight_type())));
}

/// Calls `visit(state, its subject's index, member)`, with no member for a state that is kept
/// whole.
template <class Visit>
void for_each_state(const RunConfig& run, const Workload& work, const Visit& visit) {
  for (size_t index = 0; index < work.subjects.size(); ++index) {
    const optim::Subject& subject = work.subjects[index];
    for (const auto& state : subject.whole_state()) visit(state, index, nullptr);
    for (size_t member = 0; member < subject.members.size(); ++member) {
      for (const auto& state : subject.member_state(member, run.weight_type()))
        visit(state, index, &subject.members[member]);
    }
  }
}

/// Of a tensor, on average over the ranks that have most of it.
double kept_share(const params::ParameterSpec& spec, const parallel::Mesh& run_mesh) {
  const parallel::Mesh mesh = params::mesh_for(spec.kind, run_mesh);
  const auto part = params::selection_of(spec, mesh.tensor - 1, mesh.tensor);
  return static_cast<double>(part.width()) /
         static_cast<double>(part.period * mesh.expert * mesh.pieces());
}

/// The `count` largest of each kind that is gathered, or as many as there are.
double sum_of_largest(const std::vector<UnitBytes>& units, double UnitBytes::* part, size_t count) {
  std::map<params::Kind, std::vector<double>> by_kind;
  for (const UnitBytes& unit : units) {
    if (unit.gathered > 0) by_kind[unit.kind].push_back(unit.*part);
  }
  double sum = 0;
  for (auto& [kind, sizes] : by_kind) {
    std::ranges::sort(sizes, std::greater());
    sizes.resize(std::min(count, sizes.size()));
    sum += std::reduce(sizes.begin(), sizes.end());
  }
  return sum;
}

bool scatters(const RunConfig& run, const Workload& work) {
  return run.parallel.offload || run.parallel.mesh(work.ranks).shard > 1;
}

int64_t most_rows(const RunConfig& run, const Workload& work) {
  return ceil_div(run.train.batch_size.value(), run.parallel.mesh(work.ranks).data_ranks());
}

/// What does not depend on the size of a pass.
MemoryEstimate resting_memory(const RunConfig& run, const Workload& work,
                              const std::vector<UnitBytes>& units) {
  MemoryEstimate memory{.program = work.device.is_cpu()
                                       ? kProgramBytes + (work.ranks > 1 ? kMpiBytes : 0) +
                                             (work.shape.experts ? kExpertProductBytes : 0)
                                       : kGpuContextBytes};
  for (const UnitBytes& unit : units) {
    memory.weights += unit.weights / static_cast<double>(unit.mesh.pieces());
    memory.gradients += unit.gradient / static_cast<double>(unit.mesh.pieces());
  }
  const parallel::Mesh mesh = run.parallel.mesh(work.ranks);
  const auto owners = optim::owners_of(work.subjects, mesh);
  std::map<int64_t, double> owned;
  double most_owned = 0;
  for_each_state(
      run, work,
      [&](const optim::StateSpec& state, size_t subject, const params::ParameterSpec* member) {
        if (member == nullptr) {
          most_owned = std::max(most_owned, owned[owners[subject]] += bytes_of(state, run));
        } else {
          memory.optimizer += bytes_of(state, run) * kept_share(*member, mesh);
        }
      });
  memory.optimizer += most_owned;
  if (work.device.is_cpu()) return memory;
  if (run.parallel.offload) {
    memory.host = std::exchange(memory.weights, 0) + std::exchange(memory.gradients, 0);
  }
  if (run.parallel.offload || run.optim.offload) memory.host += std::exchange(memory.optimizer, 0);
  return memory;
}

/// A unit is used while the next is gathered and the last is reduced, and a tied embedding's
/// gradient waits through the whole backward pass.
double gathered_bytes(const RunConfig& run, const Workload& work,
                      const std::vector<UnitBytes>& units, bool one_pass) {
  const bool holds_all = !one_pass && run.parallel.reduce == parallel::Reduce::kStep;
  const size_t gradients = holds_all ? units.size() : (work.shape.tied ? 3 : 2);
  return sum_of_largest(units, &UnitBytes::gathered, run.parallel.reshard ? 2 : units.size()) +
         sum_of_largest(units, &UnitBytes::gradient, gradients);
}

/// The overrides that turn `from` into `to`.
std::string differences(const RunConfig& from, RunConfig to) {
  const auto values = config::Keys::of(to).write();
  auto overrides = config::changed_keys(to, from);
  for (std::string& key : overrides) key += "=" + config::to_inline_yaml(*values.find(key));
  return fmt::format("{}", fmt::join(overrides, " "));
}

/// Gives up as little as it can: first speed, then precision, then the length of the rows.
std::string advice(const RunConfig& run, const Workload& work) {
  RunConfig open = run;
  open.train.micro_batch.reset();
  open.train.recompute.reset();
  open.train.loss_chunk.reset();
  parallel::ParallelConfig& layout = open.parallel;
  while (true) {
    RunConfig fitted = open;
    if (const double bytes = fit_memory(fitted, work).total(); bytes <= work.available) {
      return fmt::format("with {} it needs about {}", differences(run, fitted),
                         format_bytes(bytes));
    }
    if (layout.mesh(work.ranks).replicate > 1) {
      layout.replicate.reset();
      layout.shard = work.ranks / layout.tensor;
    } else if (scatters(open, work) &&
               (!layout.reshard || layout.reduce == parallel::Reduce::kStep)) {
      layout.reshard = true;
      layout.reduce = parallel::Reduce::kMicro;
    } else if (open.runtime.precision != ops::Precision::kBf16) {
      open.runtime.precision = ops::Precision::kBf16;
    } else if (!work.device.is_cpu() && !layout.offload) {
      layout.offload = true;
    } else if (open.train.seq_len > kSmallestChunk) {
      open.train.seq_len = *open.train.seq_len / 2;
    } else {
      return fmt::format(
          "choose a smaller model, or shard it over more devices: this one needs {} even in "
          "train.precision=bf16",
          format_bytes(resting_memory(open, work, unit_bytes(open, work)).total()));
    }
  }
}

}  // namespace

int64_t compute_bytes(const RunConfig& run) {
  const auto precision = run.runtime.precision;
  return precision == ops::Precision::kBf16 || precision == ops::Precision::kBf16Mixed ? 2 : 4;
}

std::vector<UnitBytes> unit_bytes(const RunConfig& run, const Workload& work) {
  const auto weight_bytes = static_cast<int64_t>(c10::elementSize(run.weight_type()));
  const bool one_type = compute_bytes(run) == weight_bytes;
  const auto bytes = [&](int64_t wide, int64_t narrow = 0) {
    return static_cast<double>(wide * weight_bytes + narrow * compute_bytes(run));
  };
  std::vector<UnitBytes> all;
  for (const auto& whole : work.units) {
    const params::Kind kind = params::kind_of(whole);
    const parallel::Mesh mesh = params::mesh_for(kind, run.parallel.mesh(work.ranks));
    const auto unit = params::local_unit(whole, mesh, mesh.tensor - 1, /*member=*/0);
    const int64_t size = params::element_count(unit);
    const auto [wide, narrow] = params::readings_of(unit, one_type);
    const bool gathers = run.parallel.offload || mesh.pieces() > 1;
    UnitBytes& own =
        all.emplace_back(UnitBytes{kind, mesh, bytes(size, gathers || one_type ? 0 : size),
                                   gathers ? bytes(wide.size, narrow.size) : 0});
    for (const auto& range : params::trained_ranges(unit, work.frozen))
      own.gradient += bytes(range.size);
    for (const auto& spec : whole) {
      const bool is_summed = spec.is_trained(work.frozen) && params::has_copies(spec, mesh.tensor);
      if (is_summed && params::member_with(spec, mesh) == 0) own.copied += bytes(spec.size());
    }
  }
  return all;
}

std::map<std::string, double> state_bytes(const RunConfig& run, const Workload& work) {
  std::map<std::string, double> by_kind;
  for_each_state(
      run, work,
      [&](const optim::StateSpec& state, const auto& /*subject*/, const auto& /*member*/) {
        by_kind[state.name.substr(0, state.name.find_first_of(".0123456789"))] +=
            bytes_of(state, run);
      });
  return by_kind;
}

model::MeanDepth expected_depth(const RunConfig& run, const Workload& work, int64_t step) {
  if (!work.shape.loop) return {};
  return run.recurrence.expected(run.recurrence.targets(step, run.train.steps.value()));
}

int64_t passes_of(const RunConfig& run, const Workload& work) {
  return ceil_div(most_rows(run, work), run.train.micro_batch.value());
}

bool looks_ahead(const RunConfig& run, const Workload& work) {
  const bool several = passes_of(run, work) > 1 ||
                       (work.shape.loop && run.recurrence.draws > 1 && run.train.batch_size > 1);
  return several && work.shape.experts &&
         run.train.balance.looks_ahead(work.shape.experts->aux_weight);
}

bool fits_well(const MemoryEstimate& memory, const Workload& work) {
  return memory.total() <= kUsableShare * work.available;
}

MemoryEstimate fit_memory(RunConfig& run, const Workload& work) {
  TrainConfig& train = run.train;
  const model::Shape& shape = work.shape;
  const auto units = unit_bytes(run, work);
  MemoryEstimate memory = resting_memory(run, work, units);
  const int64_t seq_len = train.seq_len.value();
  const int64_t batch = most_rows(run, work);
  model::PassSize pass{
      .loss_chunk = train.loss_chunk.value_or(ops::default_loss_chunk(shape.vocab, work.device)),
      .element_bytes = compute_bytes(run),
      .recompute = train.recompute.value_or(Recompute::none()),
      .portable = run.runtime.kernels == ops::Kernels::kPortable ||
                  (!work.device.is_cpu() && !ops::gpu_ops_are_fused()),
      .graded_iterations =
          shape.loop ? std::min(run.recurrence.mean.value(), run.recurrence.backprop.value()) : 1,
      .mesh = run.parallel.mesh(work.ranks),
  };
  const bool on_cpu_kernels = work.device.is_cpu() && !pass.portable;
  pass.sheds_normed = on_cpu_kernels;
  const auto fits = [&](int64_t rows) {
    pass.tokens = rows * seq_len;
    pass.chunked = pass.mesh.tensor > 1 &&
                   model::tensor_chunks(shape, run.parallel, pass.tokens, work.device) > 1;
    memory.activations = model::activation_bytes(shape, pass);
    if (on_cpu_kernels) {
      memory.activations += static_cast<double>(ops::cpu::attention_scratch_bytes(
          seq_len, shape.head_dim, rows * ceil_div(shape.kv_heads, pass.mesh.tensor),
          run.runtime.threads.value()));
    }
    // Only the head's gradient is there when a step's first backward pass begins.
    double early = (shape.tied ? units.front() : units.back()).gradient;
    if (scatters(run, work)) {
      memory.gathered = gathered_bytes(run, work, units, /*one_pass=*/rows >= batch);
      early = 0;
    }
    memory.reused = rows < batch ? 0 : std::min(memory.activations, memory.gradients - early);
    return fits_well(memory, work);
  };

  const int64_t per_thread = shape.experts ? kTokensPerThreadWithExperts : kTokensPerThread;
  const int64_t pass_tokens =
      work.device.is_cpu() ? per_thread * run.runtime.threads.value() : kTokensPerGpu;
  const int64_t passes = ceil_div(batch, ceil_div(pass_tokens, seq_len));
  int64_t rows = std::min(batch, train.micro_batch.value_or(ceil_div(batch, passes)));
  const int64_t fewest = train.micro_batch ? rows : 1;
  for (const Recompute leaner : {Recompute::only_mlp(), Recompute::full()}) {
    if (!train.recompute && !fits(rows) && !fits(fewest)) pass.recompute = leaner;
  }
  while (!fits(rows) && rows > fewest) rows /= 2;
  while (!fits(rows) && !train.loss_chunk && pass.loss_chunk > kSmallestChunk) pass.loss_chunk /= 2;
  train.micro_batch = rows;
  train.recompute = pass.recompute;
  train.loss_chunk = pass.loss_chunk;
  return memory;
}

void require_memory(const RunConfig& run, const MemoryEstimate& memory, const Workload& work) {
  if (memory.total() <= work.available) return;
  const bool model_fits =
      resting_memory(run, work, unit_bytes(run, work)).total() <= work.available;
  throw InputError({
      .key = model_fits ? "train.seq_len" : "model",
      .cause =
          fmt::format("{} needs about {} of memory ({} of it for activations), but there is {}",
                      work.ranks > 1 ? "a rank" : "the run", format_bytes(memory.total()),
                      format_bytes(memory.activations), format_bytes(work.available)),
      .fix = advice(run, work),
  });
}

}  // namespace ingot::train
