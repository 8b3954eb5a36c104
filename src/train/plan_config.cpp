#include "train/plan_config.h"

#include <algorithm>

#include "model/model_config.h"

namespace ingot::train {

int64_t AssumedModel::order() const {
  int64_t last = keys.origin.order;
  for (const config::Value& item : keys.items) last = std::max(last, item.origin.order);
  return last;
}

config::Value AssumedModel::beneath(config::Value given) const {
  config::Value& own = given["model"];
  for (size_t index = 0; index < keys.names.size(); ++index) {
    const config::Value* value = own.find(keys.names[index]);
    if (value == nullptr || value->is("auto")) own[keys.names[index]] = keys.items[index];
  }
  return given;
}

void PlanConfig::describe(config::Keys& key) {
  key("open_inputs", open_inputs,
      "false has `ingot plan` size the run by its keys, and leave its data, tokenizer and tasks "
      "unopened. Other commands always open them.")
      .incidental();
  key("source", source,
      "The shape of model.from or model.config, for such a plan. A source that is on this machine, "
      "or is named later than this, is opened all the same.")
      .incidental();
}

}  // namespace ingot::train

namespace ingot::config {

train::AssumedModel Codec<train::AssumedModel>::read(const Value& value, const std::string& key) {
  Codec<model::ModelConfig>::read(value, key);
  return {value};
}

}  // namespace ingot::config
