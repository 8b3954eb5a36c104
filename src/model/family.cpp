#include "model/family.h"

#include <algorithm>

namespace ingot::model {
namespace {

const std::vector<Family>& families() {
  static const std::vector<Family> table{
      {.arch = "llama",
       .model_type = "llama",
       .class_name = "LlamaForCausalLM",
       .absent_fields = {{"vocab_size", 32000},
                         {"hidden_size", 4096},
                         {"intermediate_size", 11008},
                         {"num_hidden_layers", 32},
                         {"num_attention_heads", 32},
                         {"max_position_embeddings", 2048},
                         {"tie_word_embeddings", false}}},
  };
  return table;
}

}  // namespace

std::vector<std::string> family_names() {
  std::vector<std::string> names;
  for (const auto& family : families()) names.push_back(family.arch);
  return names;
}

const Family& family_named(const std::string& arch) {
  return families().at(std::ranges::find(families(), arch, &Family::arch) - families().begin());
}

const Family* family_of_type(const std::string& model_type) {
  const auto found = std::ranges::find(families(), model_type, &Family::model_type);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace ingot::model
