#include "ops/autograd.h"

#include <c10/core/AutogradState.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <utility>

#include "base/activity.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

using torch::autograd::AutogradContext;

/// An input of every op, because autograd skips an op none of whose inputs needs a gradient, and
/// it does not know of the weights.
const at::Tensor& stand_in_for_weights() {
  static const auto tensor = tensors::zeros({}, at::kFloat, at::kCPU).requires_grad_();
  return tensor;
}

struct Closure : torch::CustomClassHolder {
  explicit Closure(Backward function) : backward(std::move(function)) {}
  Backward backward;
  std::string activity{Activity::current()};
};

struct Recorded : torch::autograd::Function<Recorded> {
  /// Wrapped, so that autograd does not take the outputs for inputs.
  struct Result {
    const Tensors* outputs;
    Backward* backward;
  };

  static Tensors forward(AutogradContext* context, at::TensorList /*inputs*/, Result result) {
    context->set_materialize_grads(false);
    context->saved_data["closure"] =
        c10::IValue::make_capsule(c10::make_intrusive<Closure>(std::move(*result.backward)));
    // New handles: an output that `backward` captured must not own the node that owns it.
    Tensors handles;
    for (const auto& output : *result.outputs) handles.push_back(output.variable_data());
    return handles;
  }

  static Tensors backward(AutogradContext* context, const Tensors& output_grads) {
    const auto closure = context->saved_data.at("closure").toCapsule();
    context->saved_data.clear();
    const auto& call = static_cast<Closure&>(*closure);
    const Activity activity(call.activity);
    Tensors grads = call.backward(output_grads);
    grads.resize(grads.size() + 2);  // for the stand-in and the Result
    return grads;
  }
};

}  // namespace

Tensors differentiable(const Tensors& inputs, const Tensors& outputs, Backward backward) {
  if (!c10::GradMode::is_enabled()) return outputs;
  Tensors edges;
  for (const auto& input : inputs)
    edges.push_back(input.defined() ? input : stand_in_for_weights());
  edges.push_back(stand_in_for_weights());
  return Recorded::apply(at::TensorList(edges), Recorded::Result{&outputs, &backward});
}

at::Tensor tracked(const Weight& weight) {
  if (!weight.grad.defined()) return weight.value;
  return differentiable({}, {weight.value}, [sum = weight.grad](const Tensors& grads) {
    if (grads[0].defined()) sum.add_(grads[0]);
    return Tensors{};
  })[0];
}

Tensors backpropagate(const Tensors& outputs, const Tensors& output_grads, const Tensors& inputs) {
  Tensors roots;
  Tensors seeds;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (!output_grads[index].defined() || !outputs[index].requires_grad()) continue;
    roots.push_back(outputs[index]);
    seeds.push_back(output_grads[index]);
  }
  if (roots.empty()) return Tensors(inputs.size());
  // Or each call on a GPU would go to another thread and back.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  Tensors leaves = inputs;
  leaves.push_back(stand_in_for_weights());
  Tensors grads = torch::autograd::grad(roots, leaves, seeds, /*retain_graph=*/false,
                                        /*create_graph=*/false, /*allow_unused=*/true);
  grads.pop_back();
  return grads;
}

at::Tensor leaf(const at::Tensor& tensor) {
  return tensor.variable_data().requires_grad_(c10::GradMode::is_enabled());
}

at::Tensor raw(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.variable_data().contiguous() : tensor;
}

}  // namespace ingot::ops
