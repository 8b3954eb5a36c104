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

Family qwen3_moe() {
  return {.arch = "qwen3_moe",
          .model_type = "qwen3_moe",
          .class_name = "Qwen3MoeForCausalLM",
          .defaults = {{"qk_norm", "head"}, {"num_experts", 8}},
          .absent_fields = sizes(151936, 2048, 6144, 24, 32, 32768,
                                 {{"num_key_value_heads", 4},
                                  {"use_sliding_window", false},
                                  {"sliding_window", 4096},
                                  {"num_experts", 128},
                                  {"num_experts_per_tok", 8},
                                  {"moe_intermediate_size", 768},
                                  {"norm_topk_prob", false}}),
          .own_keys = {"attention_bias", "sliding_window", "use_sliding_window", "num_experts",
                       "num_experts_per_tok", "moe_intermediate_size", "decoder_sparse_step",
                       "mlp_only_layers", "norm_topk_prob", "router_aux_loss_coef"}};
}

/// What GLM has taken over from DeepSeek-V3.
Family with_biased_router(Family family) {
  family.defaults.update({{"num_experts", 8},
                          {"n_shared_experts", 1},
                          {"first_k_dense_replace", 1},
                          {"scoring_func", "sigmoid"},
                          {"router_bias", true},
                          {"router_aux_loss_coef", 0}});
  family.absent_fields["num_experts_per_tok"] = 8;
  family.own_keys.insert(
      family.own_keys.end(),
      {"attention_bias", "num_experts", "num_experts_per_tok", "moe_intermediate_size",
       "n_shared_experts", "first_k_dense_replace", "norm_topk_prob", "routed_scaling_factor",
       "n_group", "topk_group", "router_aux_loss_coef"});
  family.renames = {{"num_experts", "n_routed_experts"}};
  // The blocks that predict further tokens are neither read nor saved.
  family.saved_fields["num_nextn_predict_layers"] = 0;
  return family;
}

Family glm4_moe() {
  return with_biased_router(
      {.arch = "glm4_moe",
       .model_type = "glm4_moe",
       .class_name = "Glm4MoeForCausalLM",
       .defaults = {{"partial_rotary_factor", 0.5}, {"rms_norm_eps", 1e-5}},
       .absent_fields = sizes(
           151552, 4096, 10944, 46, 96, 131072,
           {{"num_key_value_heads", 8}, {"num_experts", 128}, {"moe_intermediate_size", 1408}}),
       .own_keys = {"partial_rotary_factor"},
       .out_bias = false,
       .switches_qk_norm = true});
}

Family deepseek_v3() {
  return with_biased_router(
      {.arch = "deepseek_v3",
       .model_type = "deepseek_v3",
       .class_name = "DeepseekV3ForCausalLM",
       .defaults = {{"kv_lora_rank", "auto"},
                    {"routed_scaling_factor", 2.5},
                    {"init", "deepseek"},
                    {"tie_word_embeddings", false}},
       .absent_fields = sizes(129280, 7168, 18432, 61, 128, 4096,
                              {{"num_experts", 256},
                               {"moe_intermediate_size", 2048},
                               {"first_k_dense_replace", 3},
                               {"n_group", 8},
                               {"topk_group", 4},
                               {"kv_lora_rank", 512},
                               {"q_lora_rank", 1536},
                               {"qk_nope_head_dim", 128},
                               {"qk_rope_head_dim", 64},
                               {"v_head_dim", 128}}),
       .own_keys = {"kv_lora_rank", "q_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim",
                    "v_head_dim", "rope_interleave"},
       .saved_fields = {{"scoring_func", "sigmoid"}, {"topk_method", "noaux_tc"}}});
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
  static const std::vector<Family> table{
      llama(),     mistral(),  qwen2(),       qwen3(),     olmo2(),      gemma3(),   gpt2(),
      qwen3_moe(), glm4_moe(), deepseek_v3(), exoformer(), normformer(), recurrent()};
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
