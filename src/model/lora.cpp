#include "model/lora.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "config/changes.h"

namespace ingot::model {
namespace {

constexpr std::string_view kSuffixOfA = ".lora_A.weight";
constexpr std::string_view kSuffixOfB = ".lora_B.weight";

}  // namespace

void LoraConfig::describe(config::Keys& key) {
  key("rank", rank, "Above 0, freezes model.from and trains adapters of this rank.")
      .at_least(0)
      .at_most(1 << 14);
  key("alpha", alpha, "An adapter's output is scaled by alpha over rank; null is twice the rank.")
      .above(0);
  key("match", match,
      "Regular expressions for the names of the matrices that get one; empty is all projections of "
      "the blocks but those of routed experts.");
  key("dropout", dropout, "Drop rate of an adapter's input.").at_least(0).below(1);
}

std::optional<LoraShape> LoraConfig::shape() const {
  if (rank > 0)
    return LoraShape{rank, alpha ? *alpha / static_cast<double>(rank) : 2, dropout, match};
  for (const auto& key : config::changed_keys(*this))
    config::warn_idle("lora." + key, "lora.rank is 0");
  return std::nullopt;
}

bool adapts(const LoraShape& lora, const std::string& module) {
  if (is_router_module(module)) return false;
  bool matches = lora.match.empty() && !is_of_routed_expert(module);
  for (size_t index = 0; index < lora.match.size(); ++index) {
    const auto key = fmt::format("lora.match.{}", index);
    matches = pattern_matches(lora.match[index], module + ".weight", key) ||
              pattern_matches(lora.match[index], module, key) || matches;
  }
  return matches;
}

bool is_of_routed_expert(const std::string& name) {
  return name.find(".mlp.experts.") != std::string::npos;
}

bool is_router_module(const std::string& module) { return module.ends_with(".mlp.gate"); }

std::pair<std::string, std::string> adapter_names(const std::string& module) {
  return {module + std::string(kSuffixOfA), module + std::string(kSuffixOfB)};
}

bool is_adapter(const std::string& tensor) {
  return tensor.ends_with(kSuffixOfA) || tensor.ends_with(kSuffixOfB);
}

std::string module_of(const std::string& tensor) {
  return tensor.substr(0,
                       is_adapter(tensor) ? tensor.size() - kSuffixOfA.size() : tensor.rfind('.'));
}

}  // namespace ingot::model
