#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace ingot::model {

/// A model family is data: how its config.json maps to the one decoder.
struct Family {
  std::string arch;        // the value of model.arch
  std::string model_type;  // in config.json
  std::string class_name;  // in transformers
  Json absent_fields;      // what a field means when a config.json leaves it out
};

std::vector<std::string> family_names();
const Family& family_named(const std::string& arch);
/// Null if ingot has no such family.
const Family* family_of_type(const std::string& model_type);

}  // namespace ingot::model
