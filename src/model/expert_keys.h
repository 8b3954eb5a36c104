#pragma once

#include <vector>

#include "config/keys.h"
#include "model/shape.h"

namespace ingot::model {

/// The keys of a mixture of experts. They work in any family.
struct ExpertKeys {
  int64_t num_experts = 0;
  int64_t num_experts_per_tok = 2;
  config::Auto<int64_t> moe_intermediate_size;
  int64_t n_shared_experts = 0;
  int64_t first_k_dense_replace = 0;
  int64_t decoder_sparse_step = 1;
  std::vector<int64_t> mlp_only_layers;
  ops::Scoring scoring_func = ops::Scoring::kSoftmax;
  bool norm_topk_prob = true;
  double routed_scaling_factor = 1;
  int64_t n_group = 1;
  int64_t topk_group = 1;
  bool router_bias = false;
  double router_aux_loss_coef = 0.001;

  void describe(config::Keys& key);

  bool is_on() const { return num_experts > 0; }
  /// Checks them, and sets them in a shape that has its sizes and layers.
  void apply(Shape& shape);
};

}  // namespace ingot::model
