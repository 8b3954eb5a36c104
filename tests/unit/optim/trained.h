#pragma once

#include <sstream>

#include "config/settings.h"
#include "optim/optimizer.h"
#include "optim/settle.h"
#include "support/scratch.h"
#include "support/stored.h"

namespace ingot::test {

/// `keys` are overrides, parted by semicolons.
template <class Config>
Config parsed(const std::string& keys) {
  config::Settings settings;
  std::istringstream parts(keys);
  for (std::string part; std::getline(parts >> std::ws, part, ';');) settings.add_override(part);
  Config config;
  config::Keys::of(config).read(settings.root());
  return config;
}

inline optim::OptimConfig settled(const std::string& keys, const params::UnitSpec& unit) {
  auto config = parsed<optim::OptimConfig>(keys);
  optim::settle(config, unit, {.adamw = 3e-3, .scale = 1}, /*bf16_weights=*/true);
  return config;
}

/// One unit with its optimizer, and no model.
struct Trained {
  Trained(const params::UnitSpec& unit, const std::string& keys, at::ScalarType type = at::kFloat,
          ops::Kernels kernels = ops::Kernels::kAuto)
      : config(settled(keys, unit)),
        store({unit}, {at::kCPU, type, type}),
        optimizer(config, store, kernels, /*seed=*/0) {
    store.initialize(0);
    store.train_all_but({});
    optimizer.train(optim::subjects_of(config, {unit}, {}), 0);
  }

  using Gradient =
      std::function<at::Tensor(const params::ParameterSpec&, const at::Tensor& weight)>;

  optim::GradientCheck step(const Gradient& gradient, double rate_factor = 1, double clip = 0) {
    store.unit(0).hold_gradient();
    for (const params::Parameter& parameter : store.parameters()) {
      const auto& [spec, kept] = std::tie(parameter.spec, parameter.kept);
      kept.grad.view(spec.shape).copy_(gradient(spec, kept.master.view(spec.shape)));
    }
    auto check = optimizer.check_gradients(optimizer.gradient_squares());
    if (!check.bad_tensor.empty()) return check;
    ++steps;
    optimizer.apply({steps, steps, /*schedule_steps=*/100, rate_factor, clip}, check);
    return check;
  }
  optim::GradientCheck step(const at::Tensor& gradient, double rate_factor = 1) {
    return step([&](const auto&, const auto&) { return gradient; }, rate_factor);
  }
  optim::GradientCheck step(double gradient, double rate_factor = 1) {
    return step(at::scalar_tensor(gradient), rate_factor);
  }

  at::Tensor weight(const std::string& name) const { return store.master({name}).value; }
  at::Tensor all_weights() const {
    const auto& last = store.parameters().back();
    return store.unit(0).whole_master({0, last.offset + last.spec.size()}).clone();
  }
  at::Tensor state(const std::string& name) const {
    const auto slices = optimizer.state_to_save();
    const auto found = std::ranges::find(slices, name, &params::Slice::name);
    return found == slices.end() ? at::Tensor() : found->values.view(found->shape);
  }

  optim::OptimConfig config;
  params::Store store;
  optim::Optimizer optimizer;
  int64_t steps = 0;
};

}  // namespace ingot::test
