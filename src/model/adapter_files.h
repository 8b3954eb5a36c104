#pragma once

#include <string>
#include <vector>

#include "model/lora.h"
#include "model/weight_writer.h"

// A LoRA run's adapter, as `peft` reads it.
namespace ingot::model {

struct AdapterToSave {
  std::string base;  // a path, or a hub id with or without a revision
  LoraShape lora;
  std::vector<std::string> also_trained;  // tensors of the base
  bool base_stacks_experts = false;       // in one module, as the classes of transformers do
};

/// The tensors of its weights file, in fp32. Every rank calls it, and only one gets their values.
params::NamedTensors collect_adapter(const AdapterToSave& adapter, const StoredWeights& weights);

/// Into a folder that exists.
void write_adapter(const fs::path& folder, const AdapterToSave& adapter,
                   const params::NamedTensors& tensors);

}  // namespace ingot::model
