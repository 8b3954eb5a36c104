#include "model/family.h"

#include <algorithm>

namespace ingot::model {
namespace {

// `absent_fields` are the defaults of transformers' config classes.
Json sizes(int64_t vocab, int64_t width, int64_t mlp_width, int64_t layers, int64_t heads,
           int64_t context, const Json& more = Json::object()) {
  Json fields{{"vocab_size", vocab},
              {"hidden_size", width},
              {"intermediate_size", mlp_width},
              {"num_hidden_layers", layers},
              {"num_attention_heads", heads},
              {"max_position_embeddings", context},
              {"tie_word_embeddings", false}};
  fields.update(more);
  return fields;
}

Family llama() {
  return {.arch = "llama",
          .model_type = "llama",
          .class_name = "LlamaForCausalLM",
          .absent_fields = sizes(32000, 4096, 11008, 32, 32, 2048),
          .own_keys = {"attention_bias", "mlp_bias"},
          .heads_split_width = true};
}

Family mistral() {
  return {.arch = "mistral",
          .model_type = "mistral",
          .class_name = "MistralForCausalLM",
          .absent_fields = sizes(32000, 4096, 14336, 32, 32, 131072,
                                 {{"num_key_value_heads", 8}, {"sliding_window", 4096}}),
          .own_keys = {"sliding_window"}};
}

Family qwen2() {
  return {.arch = "qwen2",
          .model_type = "qwen2",
          .class_name = "Qwen2ForCausalLM",
          .absent_fields = sizes(151936, 4096, 22016, 32, 32, 32768,
                                 {{"num_key_value_heads", 32},
                                  {"use_sliding_window", false},
                                  {"sliding_window", 4096},
                                  {"max_window_layers", 28}}),
          .own_keys = {"sliding_window", "use_sliding_window", "max_window_layers", "layer_types"},
          .qkv_bias = true};
}

Family qwen3() {
  Family family = qwen2();
  family.arch = family.model_type = "qwen3";
  family.class_name = "Qwen3ForCausalLM";
  family.defaults = {{"qk_norm", "head"}};
  family.absent_fields["head_dim"] = 128;
  family.own_keys.emplace_back("attention_bias");
  family.qkv_bias = false;
  return family;
}

Family olmo2() {
  return {.arch = "olmo2",
          .model_type = "olmo2",
          .class_name = "Olmo2ForCausalLM",
          .defaults = {{"qk_norm", "full"}, {"norm_position", "after"}, {"rms_norm_eps", 1e-5}},
          .absent_fields = sizes(50304, 4096, 11008, 32, 32, 2048),
          .own_keys = {"attention_bias"}};
}

Family gemma3() {
  return {.arch = "gemma3",
          .model_type = "gemma3_text",
          .class_name = "Gemma3ForCausalLM",
          .defaults = {{"qk_norm", "head"},
                       {"norm_position", nullptr},
                       {"embed_scale", "auto"},
                       {"hidden_act", "gelu_pytorch_tanh"},
                       {"sliding_window", 4096},
                       {"sliding_window_pattern", 6},
                       {"rope_theta", 1e6},
                       {"rope_local_base_freq", 1e4}},
          .absent_fields = sizes(262208, 2304, 9216, 26, 8, 131072,
                                 {{"num_key_value_heads", 4},
                                  {"head_dim", 256},
                                  {"query_pre_attn_scalar", 256},
                                  {"tie_word_embeddings", true}}),
          .own_keys = {"attention_bias", "sliding_window", "sliding_window_pattern", "layer_types",
                       "query_pre_attn_scalar", "rope_local_base_freq", "rope_local_scaling",
                       "final_logit_softcapping"},
          .renames = {{"hidden_act", "hidden_activation"}},
          .gemma_norms = true,
          .heads_split_width = true};
}

Family gpt2() {
  return {.arch = "gpt2",
          .model_type = "gpt2",
          .class_name = "GPT2LMHeadModel",
          .defaults = {{"hidden_act", "gelu_new"},
                       {"mlp_gated", false},
                       {"attention_bias", true},
                       {"mlp_bias", true},
                       {"norm_type", "layernorm"},
                       {"norm_bias", true},
                       {"rms_norm_eps", 1e-5}},
          .absent_fields = sizes(50257, 768, 0, 12, 12, 1024,
                                 {{"intermediate_size", "auto"},
                                  {"tie_word_embeddings", true},
                                  {"embedding_dropout", 0.1},
                                  {"residual_dropout", 0.1},
                                  {"attention_dropout", 0.1}}),
          .own_keys = {"scale_attn_weights", "scale_attn_by_inverse_layer_idx"},
          .renames = {{"hidden_size", "n_embd"},
                      {"intermediate_size", "n_inner"},
                      {"num_hidden_layers", "n_layer"},
                      {"num_attention_heads", "n_head"},
                      {"max_position_embeddings", "n_positions"},
                      {"rms_norm_eps", "layer_norm_epsilon"},
                      {"hidden_act", "activation_function"},
                      {"embedding_dropout", "embd_pdrop"},
                      {"residual_dropout", "resid_pdrop"},
                      {"attention_dropout", "attn_pdrop"}},
          .naming = Naming::kGpt2,
          .heads_split_width = true};
}

Family exoformer() {
  return {.arch = "exoformer",
          .model_type = "exoformer",
          .class_name = "ExoformerForCausalLM",
          .code = "modeling_exoformer",
          .is_preset = true,
          .defaults = {{"anchor", "exogenous"},
                       {"anchor_dynamic_size", 16},
                       {"attention_gate", true},
                       {"qk_norm", "head"},
                       {"init_cutoff", 3},
                       {"init_zero_outputs", true},
                       {"rope_theta", 5e5},
                       {"tie_word_embeddings", false}},
          .mlp_ratio = 2};
}

Family normformer() {
  return {.arch = "normformer",
          .model_type = "normformer",
          .class_name = "NormformerForCausalLM",
          .code = "modeling_exoformer",
          .is_preset = true,
          .defaults = {{"embed_scale", "auto"},
                       {"attn_logit_softcapping", 50},
                       {"final_logit_softcapping", 30},
                       {"attn_output_norm", true},
                       {"mlp_inner_norm", true},
                       {"init", "small"},
                       {"rope_theta", 1e6}}};
}

Family recurrent() {
  return {.arch = "recurrent",
          .model_type = "huginn_raven",
          .class_name = "RavenForCausalLM",
          .code = "modeling_recurrent",
          .defaults = {{"block", "llama"},
                       {"prelude_layers", 2},
                       {"core_layers", 4},
                       {"coda_layers", 2},
                       {"init", "huginn"},
                       {"tie_word_embeddings", false}},
          .renames = {{"hidden_size", "n_embd"},
                      {"num_attention_heads", "n_heads"},
                      {"num_hidden_layers", "n_layers"},
                      {"prelude_layers", "n_layers_in_prelude"},
                      {"core_layers", "n_layers_in_recurrent_block"},
                      {"coda_layers", "n_layers_in_coda"},
                      {"rms_norm_eps", "norm_eps"},
                      {"tie_word_embeddings", "tie_embeddings"},
                      {"adapter_bias", "bias"}},
          .naming = Naming::kRecurrent};
}

}  // namespace

bool Family::owns(const std::string& key) const {
  return !code.empty() || std::ranges::count(own_keys, key) > 0;
}

const std::vector<Family>& families() {
  static const std::vector<Family> table{llama(),      mistral(),  qwen2(), qwen3(),
                                         olmo2(),      gemma3(),   gpt2(),  exoformer(),
                                         normformer(), recurrent()};
  return table;
}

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

std::vector<std::string> base_model_types() {
  std::vector<std::string> types;
  for (const auto& family : families()) {
    if (family.code.empty()) types.push_back(family.model_type);
  }
  return types;
}

Json block_defaults(const std::string& block) {
  if (block == "olmo2") return {{"qk_norm", "full"}, {"norm_position", "after"}};
  if (block != "sandwich") return Json::object();
  return {{"norm_position", nullptr},
          {"embed_scale", "auto"},
          {"qk_bias", true},
          {"tie_word_embeddings", true},
          {"rope_theta", 5e4}};
}

}  // namespace ingot::model
