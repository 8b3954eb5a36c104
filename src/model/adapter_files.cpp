#include "model/adapter_files.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "model/tensor_names.h"

namespace ingot::model {
namespace {

constexpr std::string_view kPeftPrefix = "base_model.model.";

/// peft finds stacked experts under a name without the expert's number.
std::string without_expert_number(std::string module) {
  if (!is_of_routed_expert(module)) return module;
  const size_t end = module.rfind('.');
  const size_t start = module.rfind('.', end - 1);
  return module.erase(start, end - start);
}

Json adapter_config(const AdapterToSave& adapter, const params::NamedTensors& tensors) {
  std::set<std::string> modules;
  for (const auto& [name, values] : tensors) {
    if (!is_adapter(name)) continue;
    const auto module = module_of(name).substr(kPeftPrefix.size());
    modules.insert(adapter.base_stacks_experts ? without_expert_number(module) : module);
  }
  const size_t at =
      fs::path(adapter.base).is_absolute() ? std::string::npos : adapter.base.find('@');
  return {{"peft_type", "LORA"},
          {"task_type", "CAUSAL_LM"},
          {"base_model_name_or_path", adapter.base.substr(0, at)},
          {"revision", at == std::string::npos ? Json() : Json(adapter.base.substr(at + 1))},
          {"r", adapter.lora.rank},
          {"lora_alpha", adapter.lora.scale * static_cast<double>(adapter.lora.rank)},
          {"lora_dropout", adapter.lora.dropout},
          {"target_modules", modules},
          {"fan_in_fan_out", std::ranges::any_of(modules, is_stored_transposed)},
          {"bias", "none"},
          {"inference_mode", true}};
}

}  // namespace

params::NamedTensors collect_adapter(const AdapterToSave& adapter, const StoredWeights& weights) {
  params::NamedTensors tensors;
  for (const params::ParameterSpec& spec : weights.tensors) {
    std::string name = spec.name;
    if (!is_adapter(name)) {
      if (std::ranges::count(adapter.also_trained, name) == 0) continue;
      // peft wraps a module that has an adapter.
      const auto module = module_of(name);
      if (weights.find(adapter_names(module).first) != nullptr)
        name.insert(module.size(), ".base_layer");
    }
    if (const auto values = weights.read(spec, {0, spec.size()}); values.defined()) {
      tensors.emplace_back(std::string(kPeftPrefix) + name,
                           values.to(at::kCPU, at::kFloat).view(spec.shape));
    }
  }
  return tensors;
}

void write_adapter(const fs::path& folder, const AdapterToSave& adapter,
                   const params::NamedTensors& tensors) {
  OutputFile(folder / "adapter_config.json").write(json_page(adapter_config(adapter, tensors)));
  OutputFile file(folder / "adapter_model.safetensors");
  file.write(params::safetensors_header(tensors));
  for (const auto& [name, values] : tensors) {
    file.write({static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
  }
  file.sync();
}

}  // namespace ingot::model
