#pragma once

#include <map>
#include <string>

#include "model/lora.h"
#include "model/recompute.h"
#include "ops/runtime.h"
#include "parallel/parallel_config.h"
#include "support/pairwise.h"

// The settings that must work together, and a few runs that have each pair of them.
namespace ingot::test {

struct ModelLevel {
  std::string keys;
  bool has_experts = false;
  std::optional<model::LoraConfig> lora;
  std::string only;  // a pattern for the tensors that are trained; empty is all
};

/// On top of 4 heads, a vocabulary of 23 and MLP widths of 23 and 7, which split unevenly.
inline const std::map<std::string, ModelLevel>& model_levels() {
  const auto loop = [](const std::string& keys) {
    return "arch=recurrent num_hidden_layers=3 prelude_layers=1 core_layers=1 coda_layers=1 " +
           keys;
  };
  const auto routed = [](const std::string& keys) {
    return keys + " num_experts=8 moe_intermediate_size=7";
  };
  static const std::map<std::string, ModelLevel> levels{
      {"llama", {"num_key_value_heads=2 attention_bias=true mlp_bias=true"}},
      {"gpt2",
       {"arch=gpt2 attention_gate=true embedding_dropout=0.2 residual_dropout=0.2 "
        "attention_dropout=0.2"}},
      {"olmo2", {"arch=olmo2 num_key_value_heads=2 tie_word_embeddings=false"}},
      {"gemma3",
       {"arch=gemma3 num_key_value_heads=1 sliding_window=3 sliding_window_pattern=2 "
        "final_logit_softcapping=3"}},
      {"exoformer",
       {"arch=exoformer num_key_value_heads=2 anchor_dynamic_size=4 clip_qkv=3 smear_gate_size=8 "
        "embedding_mix=true backout=true attn_output_norm=true mlp_inner_norm=true norm_bias=true "
        "mup.base_width=8 mup.input_alpha=2"}},
      {"normformer",
       {"arch=normformer num_key_value_heads=2 anchor=internal anchor_granularity=headwise "
        "qk_norm=head embed_scale=2"}},
      {"loop", {loop("num_key_value_heads=2 adapter_bias=true")}},
      {"sandwich", {loop("block=sandwich")}},
      {"lora",
       {.keys = "arch=qwen2 num_key_value_heads=2",
        .lora = model::LoraConfig{.rank = 3, .dropout = 0.2},
        .only = "lora_"}},
      {"qwen3_moe",
       {routed("arch=qwen3_moe num_key_value_heads=2 router_aux_loss_coef=0.5"), true}},
      {"glm4_moe",
       {routed("arch=glm4_moe num_key_value_heads=1 attention_bias=true n_group=4 topk_group=2 "
               "router_aux_loss_coef=0.5"),
        true}},
      {"deepseek_v3",
       {routed("arch=deepseek_v3 kv_lora_rank=6 q_lora_rank=5 v_head_dim=3 attention_bias=true"),
        true}},
      {"experts_in_a_loop",
       {routed(loop("mlp_only_layers=[2] n_shared_experts=1 router_aux_loss_coef=0.5")), true}},
      {"lora_on_experts",
       {routed("arch=deepseek_v3 kv_lora_rank=6"), true,
        model::LoraConfig{.rank = 2, .match = {"_proj"}}, "lora_"}},
      // Some members of an expert group train nothing in the first block.
      {"frozen",
       {routed("arch=qwen3_moe num_key_value_heads=1"), true, std::nullopt,
        "0.mlp.experts.[12].up|1.self_attn.k_|1.mlp.gate|model.norm"}},
  };
  return levels;
}

inline const std::map<std::string, std::string> kOptimizerLevels{
    {"adamw", "nesterov=true; normalize_grad=true; cautious=true"},
    {"schedule_free", "schedule_free=true"},
    {"ellis", "name=ellis; update_norm_floor=0.5"},
    {"muon", "name=muon; stack=true; normuon_beta=0.9"},
    {"shampoo",
     "name=shampoo; shampoo={block_size: 16, merge_dims: 0, roots_every: 2, graft_beta: 0.5}"},
    {"caspr", "name=caspr; shampoo={merge_dims: 0, graft: sgd}; offload=true"},
    {"kron", "name=kron"},
};

/// As replicate, shard, tensor, expert.
inline const std::map<std::string, parallel::Mesh> kMeshLevels{
    {"t2", {1, 1, 2}},        {"t4", {1, 1, 4}},          {"r2s2t2", {2, 2, 2}},
    {"s4x2", {1, 4, 1, 2}},   {"s2x2", {1, 2, 1, 2}},     {"r2s2x4", {2, 2, 1, 4}},
    {"r2t2x2", {2, 1, 2, 2}}, {"r2s2t2x2", {2, 2, 2, 2}},
};

inline const std::map<std::string, parallel::ParallelConfig> kHabitLevels{
    {"usual", {}},
    {"micro", {.tensor_chunks = 3, .reduce = parallel::Reduce::kMicro}},
    {"gathered", {.reshard = false}},
    {"offload", {.reduce = parallel::Reduce::kMicro, .offload = true}},
};

inline const std::map<std::string, model::Recompute> kRecomputeLevels{
    {"none", model::Recompute::none()},
    {"selective", model::Recompute::only_mlp()},
    {"full", model::Recompute::full()},
};

inline const std::map<std::string, ops::Runtime> kPrecisionLevels{
    {"fp32", {}},
    {"mixed", {.compute_type = at::kBFloat16}},
    {"bf16", {.compute_type = at::kBFloat16, .weight_type = at::kBFloat16}},
};

inline const std::map<std::string, ops::Kernels> kKernelLevels{
    {"auto", ops::Kernels::kAuto},
    {"portable", ops::Kernels::kPortable},
    {"reference", ops::Kernels::kReference},
};

struct LayoutCase {
  enum Factor { kModel, kOptimizer, kMesh, kHabit, kRecompute, kPrecision, kKernels };

  explicit LayoutCase(const Levels& levels) {
    const auto pick = [&](Factor factor, const auto& table) {
      const auto& [level, value] = *std::next(table.begin(), static_cast<int64_t>(levels[factor]));
      name += (name.empty() ? "" : "_") + level;
      return &value;
    };
    model = pick(kModel, model_levels());
    optimizer = *pick(kOptimizer, kOptimizerLevels);
    mesh = *pick(kMesh, kMeshLevels);
    habit = *pick(kHabit, kHabitLevels);
    recompute = *pick(kRecompute, kRecomputeLevels);
    runtime = *pick(kPrecision, kPrecisionLevels);
    runtime.kernels = *pick(kKernels, kKernelLevels);
  }

  static Levels sizes() {
    return {model_levels().size(), kOptimizerLevels.size(), kMeshLevels.size(),
            kHabitLevels.size(),   kRecomputeLevels.size(), kPrecisionLevels.size(),
            kKernelLevels.size()};
  }

  bool is_fp32() const { return runtime.compute_type == at::kFloat; }

  std::string name;
  const ModelLevel* model;
  std::string optimizer;
  parallel::Mesh mesh;
  parallel::ParallelConfig habit;
  model::Recompute recompute;
  ops::Runtime runtime;
};

/// bf16's rounding could hide a small error, so a model meets each mesh in fp32.
inline std::vector<LevelPair> pairs_shown_by(const Levels& levels) {
  const LayoutCase run(levels);
  if (run.mesh.expert > 1 && !run.model->has_experts) return {};
  auto pairs = pairs_in(levels);
  std::erase_if(pairs, [&](const LevelPair& pair) {
    return !run.is_fp32() && pair[0] == LayoutCase::kModel && pair[2] == LayoutCase::kMesh;
  });
  return pairs;
}

/// All pairs but those of a dense model and an expert group.
inline std::set<LevelPair> wanted_pairs() {
  const Levels sizes = LayoutCase::sizes();
  std::set<LevelPair> wanted;
  for (const LevelPair& ends : pairs_in(sizes)) {
    for_each_choice({ends[1], ends[3]}, [&](const Levels& two) {
      Levels levels(sizes.size());
      levels[ends[0]] = two[0];
      levels[ends[2]] = two[1];
      const bool of_model_and_mesh = ends[0] == LayoutCase::kModel && ends[2] == LayoutCase::kMesh;
      if (!of_model_and_mesh || !pairs_shown_by(levels).empty())
        wanted.insert({ends[0], two[0], ends[2], two[1]});
    });
  }
  return wanted;
}

inline std::vector<Levels> layout_cases() {
  return covering(LayoutCase::sizes(), wanted_pairs(), Random(1, "layouts"), pairs_shown_by);
}

/// Each model in chunks that cut rows and members' runs apart, in fp32 and on each set of kernels.
inline std::vector<Levels> chunked_cases() {
  const auto level = [](const auto& table, const std::string& name) {
    return static_cast<size_t>(std::distance(table.begin(), table.find(name)));
  };
  std::vector<Levels> cases;
  for (size_t model = 0; model < model_levels().size(); ++model) {
    for (size_t kernels = 0; kernels < kKernelLevels.size(); ++kernels) {
      cases.push_back({model, level(kOptimizerLevels, "adamw"),
                       level(kMeshLevels, kernels == 1 ? "t4" : "t2"), level(kHabitLevels, "micro"),
                       (model + kernels) % kRecomputeLevels.size(), level(kPrecisionLevels, "fp32"),
                       kernels});
    }
  }
  return cases;
}

}  // namespace ingot::test
