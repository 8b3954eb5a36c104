#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/keys.h"
#include "model/shape.h"

// Low-rank adaptation (Hu and others): a frozen matrix W acts as W + (alpha / rank) B A.
namespace ingot::model {

struct LoraConfig {
  int64_t rank = 0;
  std::optional<double> alpha;
  std::vector<std::string> match;
  double dropout = 0;

  void describe(config::Keys& key);

  /// Empty if LoRA is off.
  std::optional<LoraShape> shape() const;
};

/// Whether a module that can have an adapter gets one. A routed expert's must be named by
/// `lora.match`, and a router never does.
bool adapts(const LoraShape& lora, const std::string& module);
/// Whether a module or a tensor belongs to a routed expert.
bool is_of_routed_expert(const std::string& name);
/// Whether a module is the router of a block's experts.
bool is_router_module(const std::string& module);

/// The names of A and B.
std::pair<std::string, std::string> adapter_names(const std::string& module);
bool is_adapter(const std::string& tensor);
/// A tensor's name without `.weight`, `.bias` and any `.lora_A` or `.lora_B`.
std::string module_of(const std::string& tensor);

}  // namespace ingot::model
