#include "model/model_name.h"

#include "hub/remote.h"

namespace ingot::config {
namespace {

bool is_hub_id(const std::string& text, const fs::path& as_path) {
  return hub::names_hub_model(text) && !is_there(as_path);
}

}  // namespace

model::ModelName Codec<model::ModelName>::read(const Value& value, const std::string& key) {
  const auto path = Codec<fs::path>::read(value, key);
  return {is_hub_id(value.text, path) ? value.text : path.string()};
}

Value Codec<model::ModelName>::write(const model::ModelName& name) {
  if (is_hub_id(name.source, name.source)) return Value::string(name.source);
  return Codec<fs::path>::write(name.source);
}

}  // namespace ingot::config
