#include "model/stored_place.h"

#include "model/lora.h"

namespace ingot::model {
namespace {

/// `experts.down_proj` is [E, D, I], and `experts.gate_up_proj` [E, 2I, D].
StoredPlace place_in_stack(const params::ParameterSpec& spec) {
  const std::string stacks = spec.name.substr(0, spec.name.rfind(".experts.")) + ".experts.";
  const auto [index, count] = spec.expert;
  if (spec.name.ends_with("down_proj.weight")) {
    return {stacks + "down_proj", {count, spec.shape[0], spec.shape[1]}, index * spec.size()};
  }
  const int64_t half = spec.name.ends_with("up_proj.weight") ? 1 : 0;
  return {stacks + "gate_up_proj",
          {count, 2 * spec.shape[0], spec.shape[1]},
          (2 * index + half) * spec.size()};
}

}  // namespace

std::optional<StoredPlace> stored_place(const WeightFiles& files,
                                        const params::ParameterSpec& spec) {
  std::vector<StoredPlace> places{{spec.name, spec.shape}};
  if (spec.kind == params::Kind::kExpert && !is_adapter(spec.name))
    places.push_back(place_in_stack(spec));
  for (StoredPlace& place : places) {
    if (!files.has(place.name)) place.name.erase(0, place.name.find('.') + 1);
    if (files.has(place.name)) return place;
  }
  if (files.has(spec.tied_name)) return StoredPlace{spec.tied_name, spec.shape};
  return std::nullopt;
}

}  // namespace ingot::model
