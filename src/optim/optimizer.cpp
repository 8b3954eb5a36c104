#include "optim/optimizer.h"

#include <ATen/TensorOperators.h>

#include <algorithm>
#include <cmath>

#include "optim/norms.h"
#include "optim/widening.h"
#include "params/tensors.h"

namespace ingot::optim {

at::Tensor Average::of(const at::Tensor& y, const at::Tensor& z) const {
  return z.to(y.device()).lerp(y, 1 / beta);
}

Optimizer::Optimizer(const OptimConfig& config, const params::Store& store, ops::Kernels kernels,
                     uint64_t seed)
    : store_(&store),
      ops_(&ops::op_set(kernels, store.options().home())),
      seed_(seed),
      offload_(config.offload),
      averaging_power_(config.schedule_free_power) {}

Trainee Optimizer::enrol(const Subject& subject) const {
  const Activity activity("optimizer state");
  const params::StoreOptions& options = store_->options();
  const auto zeros = [&](const StateSpec& state, at::IntArrayRef shape) {
    const at::ScalarType type = type_of(state, options.weight_type);
    return offload_ || state.on_host ? tensors::empty_beside(shape, type, options.home()).zero_()
                                     : tensors::zeros(shape, type, options.home());
  };
  Trainee trainee{subject};
  for (size_t index = 0; index < subject.members.size(); ++index) {
    auto& [parameter, state] = trainee.members.emplace_back();
    parameter = &store_->parameter(subject.members[index].name);
    for (const StateSpec& spec : subject.member_state(index, options.weight_type)) {
      state[spec.name] = zeros(spec, parameter->kept.master.sizes());
    }
  }
  if (subject.owner != options.groups.all->rank()) return trainee;
  for (const StateSpec& spec : subject.whole_state())
    trainee.whole[spec.name] = zeros(spec, spec.shape);
  return trainee;
}

void Optimizer::start_afresh(const Subject& subject, int64_t step) {
  for (const auto& member : subject.members) {
    if (step > 0) history_.missed_steps[member.name] = step;
    history_.averages.erase(member.name);
    history_.algorithms[member.name] = subject.hyper.name;
  }
}

void Optimizer::train(const std::vector<Subject>& subjects, int64_t step) {
  std::map<std::string, Trainee> earlier;
  for (Trainee& trainee : std::exchange(trainees_, {})) {
    const std::string name = trainee.subject.name();
    earlier.emplace(name, std::move(trainee));
  }
  for (const Subject& subject : subjects) {
    const auto known = earlier.find(subject.name());
    if (known != earlier.end() && known->second.subject.shape == subject.shape) {
      trainees_.push_back(std::move(known->second));
    } else {
      trainees_.push_back(enrol(subject));
      start_afresh(subject, step);
    }
  }
}

at::Tensor Optimizer::gradient_squares() const {
  ops::Tensors parts;
  for (const Trainee& trainee : trainees_) {
    for (const auto& [parameter, state] : trainee.members)
      parts.push_back(parameter->counted_part(parameter->kept.grad));
  }
  return squares_of(parts, *ops_);
}

GradientCheck Optimizer::check_gradients(const at::Tensor& own_squares) const {
  const auto squares = summed_over(own_squares, *store_->options().groups.all);
  auto square = squares.begin();
  GradientCheck check;
  double sum = 0;
  for (const Trainee& trainee : trainees_) {
    for (const auto& member : trainee.subject.members) {
      const double own = *square++;
      check.norms[member.name] = std::sqrt(own);
      if (!std::isfinite(own) && trainee.subject.hyper.skip_nonfinite) {
        check.skipped.push_back(member.name);
        continue;
      }
      if (!std::isfinite(own) && check.bad_tensor.empty()) check.bad_tensor = member.name;
      sum += own;
    }
  }
  check.norm = std::sqrt(sum);
  return check;
}

Task Optimizer::task_of(const Trainee& trainee, const StepUpdate& step,
                        const GradientCheck& gradients) {
  const Hyper& hyper = trainee.subject.hyper;
  const double clipping = step.clip_factor(gradients.norm);
  Task task{&trainee};
  for (const auto& [parameter, state] : trainee.members) {
    const std::string& name = parameter->spec.name;
    const auto missed = history_.missed_steps.find(name);
    Update update{
        .hyper = hyper,
        .ops = *ops_,
        .random = Random(seed_, "update").fork(step.step).fork(name),
        .size = parameter->spec.size(),
        .count = step.step - (missed == history_.missed_steps.end() ? 0 : missed->second),
        .step = step.schedule_step,
        .steps = step.schedule_steps,
        .rate_factor =
            step.rate_factor * (step.unit_factors.empty() ? 1 : step.unit_factors[parameter->unit]),
        .grad_scale = clipping,
    };
    if (hyper.normalize_grad) update.grad_scale /= gradients.norms.at(name) * clipping + 1e-12;
    if (hyper.averaging_beta > 0) {
      if (!history_.averages.contains(name)) state.at(kIterate).copy_(parameter->kept.master);
      Average& average = history_.averages[name];
      average.beta = hyper.averaging_beta;
      average.top_rate = std::max(average.top_rate, update.lr());
      const double weight = std::pow(average.top_rate, averaging_power_);
      average.total_weight += weight;
      update.averaging_share = weight > 0 ? weight / average.total_weight : 0;
    }
    task.updates.push_back(update);
  }
  return task;
}

void Optimizer::apply(const StepUpdate& update, const GradientCheck& gradients) {
  store_->release_weights();
  const auto is_skipped = [&](const params::ParameterSpec& member) {
    return std::ranges::count(gradients.skipped, member.name) > 0;
  };
  std::vector<Task> elementwise;
  std::vector<Task> whole;
  for (const Trainee& trainee : trainees_) {
    const Subject& subject = trainee.subject;
    if (std::ranges::any_of(subject.members, is_skipped)) {
      for (const auto& member : subject.members) ++history_.missed_steps[member.name];
    } else {
      (subject.algorithm->is_elementwise() ? elementwise : whole)
          .push_back(task_of(trainee, update, gradients));
    }
  }
  run_elementwise(elementwise, *store_);
  run_whole(whole, *store_);
  finish_putting_back();
}

void Optimizer::with_final_weights(const std::function<void()>& work) const {
  if (history_.averages.empty()) {
    work();
    return;
  }
  // Their memory serves for the live weights.
  store_->drop_gradients();
  std::map<const params::Parameter*, std::pair<at::Tensor, at::Tensor>> live_and_iterate;
  for (const Trainee& trainee : trainees_) {
    for (const auto& [parameter, state] : trainee.members) {
      if (!history_.averages.contains(parameter->spec.name)) continue;
      live_and_iterate[parameter] = {parameter->kept.master.clone(), state.at(kIterate)};
    }
  }
  const auto use = [&](bool averaged) {
    store_->fill([&](const params::Parameter& parameter) {
      if (!live_and_iterate.contains(&parameter)) return;
      const auto& [y, z] = live_and_iterate.at(&parameter);
      parameter.kept.master.copy_(averaged ? history_.averages.at(parameter.spec.name).of(y, z)
                                           : y);
    });
  };
  try {
    use(/*averaged=*/true);
    work();
  } catch (...) {
    use(/*averaged=*/false);
    throw;
  }
  use(/*averaged=*/false);
}

}  // namespace ingot::optim
