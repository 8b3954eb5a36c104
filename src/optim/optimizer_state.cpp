// The optimizer's part of a checkpoint.
#include <algorithm>

#include "optim/optimizer.h"

namespace ingot::optim {
namespace {

std::vector<params::Slice> whole_slices(const Trainee& trainee) {
  std::vector<params::Slice> slices;
  for (const auto& [name, tensor] : trainee.whole) {
    slices.push_back(
        {state_name(trainee.subject.name(), name), tensor.sizes().vec(), 0, tensor.view(-1)});
  }
  return slices;
}

}  // namespace

std::string state_name(const std::string& tensor, const std::string& state) {
  return tensor + "/" + state;
}

std::vector<params::Slice> Optimizer::state_to_save() const {
  std::vector<params::Slice> all;
  const auto add = [&](const std::vector<params::Slice>& slices) {
    all.insert(all.end(), slices.begin(), slices.end());
  };
  for (const Trainee& trainee : trainees_) {
    for (const auto& [parameter, state] : trainee.members) {
      for (const auto& [name, values] : state)
        add(parameter->counted_slices(state_name(parameter->spec.name, name), values));
    }
    add(whole_slices(trainee));
  }
  return all;
}

std::vector<std::string> Optimizer::load(const params::SlicedFiles& files, const History& history,
                                         int64_t step) {
  history_.missed_steps = history.missed_steps;
  std::vector<std::string> fresh;
  for (const Trainee& trainee : trainees_) {
    const Subject& subject = trainee.subject;
    const auto is_stored = [&](const StateSpec& state) {
      return files.has(state_name(subject.name(), state.name), state.shape);
    };
    const auto earlier = history.algorithms.find(subject.name());
    if (earlier == history.algorithms.end() || earlier->second != subject.hyper.name ||
        !std::ranges::all_of(subject.algorithm->state(subject.shape, subject.hyper), is_stored)) {
      start_afresh(subject, step);
      fresh.push_back(subject.name());
      continue;
    }
    for (const auto& slice : whole_slices(trainee)) files.read(slice);
    for (const auto& member : trainee.members) {
      // A run that has just begun to carry its rounding errors, or to average, has none yet.
      for (const auto& [name, values] : member.state) {
        const auto slice =
            member.parameter->slice(state_name(member.parameter->spec.name, name), values);
        if (files.has(slice.name, slice.shape)) files.read(slice);
      }
      const auto average = history.averages.find(member.parameter->spec.name);
      if (average != history.averages.end() && member.state.contains(kIterate)) {
        history_.averages.insert(*average);
      }
    }
  }
  return fresh;
}

}  // namespace ingot::optim
