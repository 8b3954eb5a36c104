#pragma once

#include <map>
#include <vector>

#include "optim/task.h"
#include "params/sliced_files.h"

namespace ingot::optim {

/// The gradients of a step, before anything is applied.
struct GradientCheck {
  double norm = 0;  // over the tensors that are not skipped, a tied one once
  std::map<std::string, double> norms;
  /// Tensors whose gradient is not finite, and which `skip_nonfinite` lets sit this step out.
  std::vector<std::string> skipped;
  /// The first of the others whose gradient is not finite; "" if there is none.
  std::string bad_tensor;
};

struct StepUpdate {
  int64_t step;  // of the run, from 1
  int64_t schedule_step;
  int64_t schedule_steps;
  double rate_factor;  // the schedule's
  double clip;         // the largest norm; 0 is off
  /// A further factor for the tensors of each unit of the store; empty is 1.
  std::vector<double> unit_factors;

  double clip_factor(double norm) const {
    return clip > 0 ? std::min(1.0, clip / (norm + 1e-6)) : 1;
  }
};

/// Schedule-free's numbers for one tensor.
struct Average {
  double beta = 0;
  double top_rate = 0;
  double total_weight = 0;

  /// The averaged weights x, from the live ones and the iterate.
  at::Tensor of(const at::Tensor& y, const at::Tensor& z) const;
};

/// The state that is not in tensors, by tensor. All ranks have all of it.
struct History {
  /// The steps of the run that did not update it, if there were any. Bias corrections count only a
  /// tensor's own updates.
  std::map<std::string, int64_t> missed_steps;
  std::map<std::string, Average> averages;
  /// Whose state it is: one name can mean other things to another algorithm.
  std::map<std::string, std::string> algorithms;
};

/// Keeps the state of each trained tensor, and runs its algorithm. Only this writes weights. All
/// ranks call each method that reads gradients or weights.
class Optimizer {
 public:
  /// It trains nothing until `train`. `seed` decides stochastic rounding and Kron's probes.
  Optimizer(const OptimConfig& config, const params::Store& store, ops::Kernels kernels,
            uint64_t seed);

  /// Those that it has already keep their state. The others start afresh after `step`.
  void train(const std::vector<Subject>& subjects, int64_t step);

  /// This rank's share of each gradient's squared norm, without waiting for the device.
  at::Tensor gradient_squares() const;
  /// From those of all ranks.
  GradientCheck check_gradients(const at::Tensor& own_squares) const;
  void apply(const StepUpdate& update, const GradientCheck& gradients);

  /// Runs `work` while the store has the weights to be judged and saved: under schedule-free the
  /// average. The live ones then return to the bit.
  void with_final_weights(const std::function<void()>& work) const;

  /// For the weights' device.
  const ops::OpSet& ops() const { return *ops_; }
  const History& history() const { return history_; }
  /// This rank's share of a checkpoint, named TENSOR/STATE.
  std::vector<params::Slice> state_to_save() const;
  /// Of a checkpoint at `step`. A tensor without all of its algorithm's state starts afresh.
  /// Returns those.
  std::vector<std::string> load(const params::SlicedFiles& files, const History& history,
                                int64_t step);

 private:
  Trainee enrol(const Subject& subject) const;
  void start_afresh(const Subject& subject, int64_t step);
  Task task_of(const Trainee& trainee, const StepUpdate& step, const GradientCheck& gradients);

  const params::Store* store_;
  const ops::OpSet* ops_;
  uint64_t seed_;
  bool offload_;
  double averaging_power_;
  std::vector<Trainee> trainees_;
  History history_;
};

/// "TENSOR/STATE".
std::string state_name(const std::string& tensor, const std::string& state);

}  // namespace ingot::optim
