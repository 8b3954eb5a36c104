#pragma once

#include <string>

#include "config/types.h"

namespace ingot::model {

/// A path, or the id of a model on the Hugging Face hub. A path that exists wins.
struct ModelName {
  std::string source;
};

}  // namespace ingot::model

template <>
struct ingot::config::Codec<ingot::model::ModelName> {
  static std::string type() { return "a path or a hub id"; }
  static model::ModelName read(const Value& value, const std::string& key);
  static Value write(const model::ModelName& name);
};
