#include "model/anchors.h"

#include <fmt/format.h>

#include "model/tensor_names.h"

namespace ingot::model {
namespace {

std::string anchor_module(const Shape& shape, Path path, std::string_view kind) {
  return fmt::format("{}anchor.{}_{}", outer_names(shape).root, config::spelling(path), kind);
}

Section coefficients_of(const Shape& shape, Path path) {
  const Granularity granularity = shape.anchor.value().granularity;
  if (granularity == Granularity::kScalar) return uncut(1);
  return granularity == Granularity::kHeadwise ? channels(shape.heads_of(path))
                                               : by_heads(shape, path);
}

}  // namespace

std::string anchor_signal(Path path) { return "anchor " + config::spelling(path); }

std::vector<std::string> anchor_signals(const Shape& shape) {
  std::vector<std::string> names;
  for (const Path path : kPaths) {
    if (shape.anchor && shape.anchor->mixed.at(path)) names.push_back(anchor_signal(path));
  }
  return names;
}

std::optional<ops::Norm> anchor_norm(Inventory& inventory, Path path) {
  const Shape& shape = inventory.shape();
  if (!shape.anchor.value().normed.at(path)) return std::nullopt;
  return inventory.rms_norm(anchor_module(shape, path, "norm"), uncut(shape.head_dim));
}

ExogenousAnchor::ExogenousAnchor(Inventory& inventory) {
  const Shape& shape = inventory.shape();
  LinearSpec spec{.inputs = uncut(shape.width), .deviation = shape.init.usual};
  for (const Path path : kPaths) {
    if (!shape.anchor.value().mixed.at(path)) continue;
    mixed_.push_back(path);
    spec.modules.push_back({anchor_module(shape, path, "proj"), {by_heads(shape, path)}});
    heads_.paths.push_back({.width = inventory.own(by_heads(shape, path)).size,
                            .norm = anchor_norm(inventory, path),
                            .group = shape.head_dim});
  }
  projection_ = inventory.linear(spec);
}

Signals ExogenousAnchor::operator()(const at::Tensor& lookup, const Pass& pass) const {
  const auto anchors = pass.ops->project_heads(pass.team->gather(lookup.to(pass.type)),
                                               projection_.in(pass), heads_);
  Signals signals;
  for (size_t index = 0; index < mixed_.size(); ++index) {
    signals[anchor_signal(mixed_[index])] = anchors[index];
  }
  return signals;
}

AnchorMixer::AnchorMixer(Inventory& inventory, const std::string& prefix) {
  const Shape& shape = inventory.shape();
  const AnchorShape& anchor = shape.anchor.value();
  // The scales start at a half.
  const double factor = anchor.dynamic_width > 0 ? 2 : 1;
  for (const Path path : kPaths) {
    if (!anchor.mixed.at(path)) continue;
    const auto coefficients = [&](std::string_view of, double start) {
      return inventory.vector(fmt::format("{}mix.{}_{}", prefix, config::spelling(path), of),
                              coefficients_of(shape, path), factor * start);
    };
    mixings_.at(path) = {.of_anchor = coefficients("anchor", anchor.start.at(path)[0]),
                         .of_own = coefficients("own", anchor.start.at(path)[1]),
                         .slot = 2 * static_cast<int64_t>(path)};
  }
  if (anchor.dynamic_width == 0) return;
  scaler_ = {
      inventory.linear({.modules = {{prefix + "dynamic.fc1", {uncut(anchor.dynamic_width)}}},
                        .inputs = uncut(shape.width),
                        .deviation = shape.init.usual,
                        .adapts = false}),
      inventory.linear(
          {.modules = {{prefix + "dynamic.fc2", {uncut(shape.has(kGate) ? 8 : 6)}, true}},
           .inputs = uncut(anchor.dynamic_width),
           .deviation = 0,
           .adapts = false}),
  };
}

void AnchorMixer::direct(ops::HeadPaths& heads, const at::Tensor& normed, const Signals& signals,
                         const Pass& pass) const {
  for (const Path path : kPaths) {
    if (!mixings_.at(path)) continue;
    auto& mixing = heads.paths.at(path).mixing = mixings_.at(path);
    mixing->anchor = pass.at_hand(signals.at(anchor_signal(path)));
  }
  if (!scaler_) return;
  const auto logits = pass.ops->mlp(normed, scaler_->first.projection, scaler_->second.projection,
                                    {.activation = ops::Activation::kGelu, .gated = false});
  heads.scales = logits.to(at::kFloat).sigmoid();
}

}  // namespace ingot::model
