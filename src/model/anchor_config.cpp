#include "model/anchor_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace ingot::config {
namespace {

using StartPair = std::array<double, 2>;

StartPair read_start(const Value& value, const std::string& key) {
  if (value.kind == Value::Kind::kList) return Codec<StartPair>::read(value, key);
  const double both = Codec<double>::read(value, key);
  return {both, both};
}

Value write_start(const StartPair& pair) {
  return pair[0] == pair[1] ? Codec<double>::write(pair[0]) : Codec<StartPair>::write(pair);
}

}  // namespace

model::AnchorStart Codec<model::AnchorStart>::read(const Value& value, const std::string& key) {
  model::AnchorStart start;
  if (value.kind != Value::Kind::kMap) start.pairs.fill(read_start(value, key));
  const auto paths = spellings(model::Path{});
  for (size_t index = 0; index < value.names.size(); ++index) {
    const auto path = std::ranges::find(paths, value.names[index]);
    if (path == paths.end()) throw WrongType{&value};
    start.pairs.at(path - paths.begin()) = read_start(value.items[index], key);
  }
  return start;
}

Value Codec<model::AnchorStart>::write(const model::AnchorStart& start) {
  if (std::ranges::count(start.pairs, start.pairs[0]) == std::ssize(start.pairs))
    return write_start(start.pairs[0]);
  auto map = Value::map();
  for (const model::Path path : model::kPaths)
    map[spelling(path)] = write_start(start.pairs.at(path));
  return map;
}

}  // namespace ingot::config

namespace ingot::model {

void AnchorConfig::describe(config::Keys& key) {
  key("anchor", kind,
      "What each block mixes into its projections: projections of the embedding (exogenous), or "
      "the first block's (internal).");
  key("anchor_mix", mix, "The paths that are mixed; null is all that the model has.");
  key("anchor_norm", norm, "Those whose anchor is normalised; null is all that are mixed.");
  key("anchor_granularity", granularity,
      "One coefficient for each channel, each head, or the path.");
  key("anchor_init", init, "Where the coefficients start.");
  key("anchor_dynamic_size", dynamic_size,
      "Width of the network that scales them for each token; 0 is none.")
      .at_least(0)
      .at_most(1 << 16);
}

std::optional<AnchorShape> AnchorConfig::shape(const AttentionShape& attention) const {
  if (kind == AnchorKind::kNone) return std::nullopt;
  AnchorShape anchor{.internal = kind == AnchorKind::kInternal,
                     .start = init.pairs,
                     .granularity = granularity,
                     .dynamic_width = dynamic_size};
  for (const Path path : kPaths) {
    const bool exists = path != kGate || attention.gate;
    const bool mixed = anchor.mixed.at(path) = mix ? std::ranges::count(*mix, path) > 0 : exists;
    const bool normed = anchor.normed.at(path) = norm ? std::ranges::count(*norm, path) > 0 : mixed;
    const auto name = config::spelling(path);
    if (mix && std::ranges::count(*mix, path) > 1) {
      throw InputError({.key = "model.anchor_mix",
                        .cause = fmt::format("it lists {} twice", name),
                        .fix = "list it once"});
    }
    if ((mixed || normed) && !exists) {
      throw InputError({.key = mixed ? "model.anchor_mix" : "model.anchor_norm",
                        .cause = "it lists g, but attention has no gate",
                        .fix = "leave g out, or set model.attention_gate=true"});
    }
    if (normed && !mixed) {
      throw InputError({.key = "model.anchor_norm",
                        .cause = fmt::format("it lists {}, which is not mixed", name),
                        .fix = fmt::format("leave {} out, or add it to model.anchor_mix", name)});
    }
    if (normed && anchor.internal && path <= kKey && attention.qk_norm == QkNorm::kNone) {
      throw InputError(
          {.key = "model.anchor_norm",
           .cause = fmt::format(
               "an internal anchor's {} is normalised by the QK norm, which is off", name),
           .fix = "set model.qk_norm=head, or list neither q nor k"});
    }
  }
  return std::ranges::count(anchor.mixed, true) > 0 ? std::optional(anchor) : std::nullopt;
}

}  // namespace ingot::model
