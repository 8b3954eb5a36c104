#include "model/executor.h"

#include <ATen/TensorOperators.h>
#include <c10/core/GradMode.h>

#include <optional>
#include <utility>

#include "base/activity.h"
#include "ops/autograd.h"

namespace ingot::model {
namespace {

/// What the backward pass needs of one segment.
struct Visit {
  Signals inputs;   // leaves of the segment's graph
  Signals outputs;  // its roots; empty if the segment is to be run again
};

Signals leaves_for(const Segment& segment, const Signals& signals) {
  Signals inputs;
  for (const auto& name : segment.reads) inputs[name] = ops::leaf(signals.at(name));
  return inputs;
}

void publish(const Signals& outputs, Signals& signals) {
  for (const auto& [name, tensor] : outputs) signals[name] = tensor.variable_data();
}

/// Takes the gradients of the segment's outputs out of `grads`, and adds those of its inputs.
void step_back(const Visit& visit, Signals& grads) {
  ops::Tensors outputs;
  ops::Tensors output_grads;
  for (const auto& [name, tensor] : visit.outputs) {
    outputs.push_back(tensor);
    output_grads.push_back(std::exchange(grads[name], {}));
  }
  ops::Tensors inputs;
  for (const auto& [name, tensor] : visit.inputs) inputs.push_back(tensor);
  const auto input_grads = ops::backpropagate(outputs, output_grads, inputs);
  auto grad = input_grads.begin();
  for (const auto& [name, tensor] : visit.inputs) {
    at::Tensor& sum = grads[name];
    if (grad->defined()) sum = sum.defined() ? sum + *grad : *grad;
    ++grad;
  }
}

}  // namespace

Signals run_forward(const std::vector<Segment>& segments) {
  const c10::NoGradGuard no_gradients;
  Signals signals;
  for (const auto& segment : segments) publish(segment.run(leaves_for(segment, signals)), signals);
  return signals;
}

Signals run_forward_backward(const std::vector<Segment>& segments, const params::Store& store,
                             const std::string& objective) {
  const auto hold_gradients = [&](const Segment& segment) {
    for (const size_t unit : segment.units) store.hold_gradient(unit);
  };
  Signals signals;
  std::vector<Visit> visits;
  std::optional<Activity> direction("forward");
  for (const auto& segment : segments) {
    const Activity activity(segment.name);
    Visit& visit = visits.emplace_back(Visit{.inputs = leaves_for(segment, signals)});
    if (segment.adds_gradients_early) hold_gradients(segment);
    const c10::AutoGradMode records(!segment.recompute);
    Signals outputs = segment.run(visit.inputs);
    publish(outputs, signals);
    if (!segment.recompute) visit.outputs = std::move(outputs);
  }

  direction.emplace("backward");
  Signals grads{{objective, signals.at(objective).new_ones({})}};
  for (; !visits.empty(); visits.pop_back()) {
    const Segment& segment = segments[visits.size() - 1];
    const Activity activity(segment.name);
    if (segment.recompute) visits.back().outputs = segment.run(visits.back().inputs);
    hold_gradients(segment);
    step_back(visits.back(), grads);
  }
  return signals;
}

}  // namespace ingot::model
