#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "model/shape.h"

namespace ingot::model {

/// A model family is data: how its config.json maps to the one decoder.
struct Family {
  std::string arch;        // the value of model.arch
  std::string model_type;  // in config.json
  std::string class_name;  // in transformers, or in `code`
  /// The module of ingot's own that has the class, if transformers has none. It reads every key.
  std::string code;
  /// It only changes defaults, and has the tensors of model.base_model_type.
  bool is_preset = false;

  Json defaults = Json::object();       // of keys, where they are not Llama's
  Json absent_fields = Json::object();  // what a config.json means by leaving a key out
  /// The keys that transformers' class reads, of those that not all do.
  std::vector<std::string> own_keys;
  /// A key, and its name in config.json.
  std::vector<std::pair<std::string, std::string>> renames;
  /// Fields that ingot writes for other readers of the class's config.json.
  Json saved_fields = Json::object();

  // What no key changes.
  Naming naming = Naming::kLlama;
  bool qkv_bias = false;
  bool out_bias = true;           // whether attention_bias covers the output projection
  bool switches_qk_norm = false;  // its class reads use_qk_norm
  bool gemma_norms = false;  // one on each side of a branch, with gains that are offsets from 1
  bool heads_split_width = false;  // its class demands that, also when head_dim is given
  double mlp_ratio = 8.0 / 3;      // of a gated MLP's default width

  bool owns(const std::string& key) const;
};

const std::vector<Family>& families();
std::vector<std::string> family_names();
const Family& family_named(const std::string& arch);
/// Null if ingot has no such family.
const Family* family_of_type(const std::string& model_type);
/// The types that a preset can build on.
std::vector<std::string> base_model_types();

/// The defaults that follow from a recurrent model's kind of block.
Json block_defaults(const std::string& block);

}  // namespace ingot::model
