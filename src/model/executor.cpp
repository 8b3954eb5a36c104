#include "model/executor.h"

#include <ATen/TensorOperators.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/activity.h"
#include "ops/autograd.h"
#include "params/traffic.h"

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

/// Forward through all segments, and back to the one at `turn`.
params::Traffic traffic_of(const std::vector<Segment>& segments, size_t turn,
                           const params::Store& store) {
  std::vector<std::vector<size_t>> stops;
  stops.reserve(2 * segments.size());
  for (const Segment& segment : segments) stops.push_back(segment.units);
  for (size_t index = segments.size(); index-- > turn;) {
    if (segments[index].constant) continue;
    stops.push_back(segments[index].backward_reads_weights ? segments[index].units
                                                           : std::vector<size_t>());
  }
  return {store, std::move(stops)};
}

/// The backward pass need go no further.
size_t first_trained(const std::vector<Segment>& segments, const params::Store& store) {
  const auto trains = [&](const Segment& segment) {
    return !segment.constant && std::ranges::any_of(segment.units, [&](size_t unit) {
      return store.unit(unit).is_trained();
    });
  };
  return std::ranges::find_if(segments, trains) - segments.begin();
}

bool passes_back_to(std::span<const Segment> segments, size_t unit) {
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    return !segment.constant && std::ranges::count(segment.units, unit) > 0;
  });
}

}  // namespace

Signals run_forward(const std::vector<Segment>& segments, const params::Store& store) {
  const c10::NoGradGuard no_gradients;
  auto traffic = traffic_of(segments, segments.size(), store);
  Signals signals;
  for (const auto& segment : segments) {
    traffic.arrive();
    publish(segment.run(leaves_for(segment, signals)), signals);
    traffic.leave();
  }
  return signals;
}

Signals run_forward_backward(const std::vector<Segment>& segments, const params::Store& store,
                             const std::string& objective, bool last_pass) {
  const auto hold_gradients = [&](const Segment& segment) {
    for (const size_t unit : segment.units) store.unit(unit).hold_gradient();
  };
  const size_t turn = first_trained(segments, store);
  auto traffic = traffic_of(segments, turn, store);
  Signals signals;
  std::vector<Visit> visits;
  std::optional<Activity> direction("forward");
  for (size_t index = 0; index < segments.size(); ++index) {
    const Segment& segment = segments[index];
    const Activity activity(segment.name);
    Visit visit{.inputs = leaves_for(segment, signals)};
    traffic.arrive();
    if (segment.adds_gradients_early) hold_gradients(segment);
    const bool returns = index >= turn && !segment.constant;
    const c10::AutoGradMode records(returns && !segment.recompute);
    Signals outputs = segment.run(visit.inputs);
    traffic.leave();
    publish(outputs, signals);
    if (!segment.recompute) visit.outputs = std::move(outputs);
    if (returns) visits.push_back(std::move(visit));
  }

  direction.emplace("backward");
  Signals grads;
  if (signals.contains(objective)) grads[objective] = signals.at(objective).new_ones({});
  for (size_t index = segments.size(); index-- > turn;) {
    const Segment& segment = segments[index];
    if (segment.constant) continue;
    const Activity activity(segment.name);
    traffic.arrive();
    if (segment.recompute) visits.back().outputs = segment.run(visits.back().inputs);
    hold_gradients(segment);
    step_back(visits.back(), grads);
    visits.pop_back();
    traffic.leave();
    auto complete = segment.units;
    std::erase_if(complete, [&](size_t unit) {
      return passes_back_to(std::span(segments).first(index), unit);
    });
    traffic.reduce(complete, last_pass);
  }
  traffic.finish();
  return signals;
}

}  // namespace ingot::model
