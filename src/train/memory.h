#pragma once

#include "optim/subject.h"
#include "train/run_config.h"

namespace ingot::train {

/// What a run's size depends on, besides its keys.
struct Workload {
  model::Shape shape;
  std::vector<params::UnitSpec> units;
  params::Names frozen;                  // throughout the run
  std::vector<optim::Subject> subjects;  // of all the others
  std::vector<bool> loops;               // for each unit, whether it runs in every iteration
  c10::Device device = c10::kCPU;
  int64_t ranks = 1;
  double available = 0;  // bytes of its device that a rank may use
};

/// Bytes at the peak of a step on the worst rank, by arithmetic.
struct MemoryEstimate {
  double weights = 0;  // with any copy in the compute type
  double gradients = 0;
  double optimizer = 0;
  double gathered = 0;  // whole weights and gradients, where a rank keeps only a part
  double activations = 0;
  double program = 0;  // libraries and their working memory

  double reused = 0;  // by gradients, after activations
  double host = 0;    // what is offloaded from a GPU, and so not counted above

  double total() const {
    return weights + gradients + optimizer + gathered + activations + program - reused;
  }
};

/// Of a unit as one member of the tensor and expert groups has it.
struct UnitBytes {
  params::Kind kind;
  parallel::Mesh mesh;  // as that kind sees it
  double weights;       // as they are kept, before sharding
  double gathered;      // as ops read them; 0 if they are never gathered
  double gradient;
  double copied;  // the whole gradients that the tensor group sums
};
std::vector<UnitBytes> unit_bytes(const RunConfig& run, const Workload& work);

/// Of an element in the compute type.
int64_t compute_bytes(const RunConfig& run);

/// The optimizer's state over all ranks, by its name up to any dot or number.
std::map<std::string, double> state_bytes(const RunConfig& run, const Workload& work);

/// Of a recurrent model in that step.
model::MeanDepth expected_depth(const RunConfig& run, const Workload& work, int64_t step);

/// Of the rank with the most rows, once the micro-batch is chosen.
int64_t passes_of(const RunConfig& run, const Workload& work);
/// Whether each of them is made twice, the first time only to count the experts' tokens.
bool looks_ahead(const RunConfig& run, const Workload& work);

/// Chooses the micro-batch, recomputation and the loss chunk where they are auto: the fastest that
/// fit, or else the leanest.
MemoryEstimate fit_memory(RunConfig& run, const Workload& work);
/// With the room that other programs need.
bool fits_well(const MemoryEstimate& memory, const Workload& work);

/// An InputError, with settings that would fit, if the run needs more than is available.
void require_memory(const RunConfig& run, const MemoryEstimate& memory, const Workload& work);

}  // namespace ingot::train
