# GLM-4.5-Air, without the block that predicts a further token.
model:
  arch: glm4_moe
  vocab_size: 151552
  hidden_size: 4096
  intermediate_size: 10944
  num_hidden_layers: 46
  num_attention_heads: 96
  num_key_value_heads: 8
  head_dim: 128
  max_position_embeddings: 131072
  tie_word_embeddings: false
  rms_norm_eps: 1e-5
  rope_theta: 1000000
  attention_bias: true
  num_experts: 128
  num_experts_per_tok: 8
  moe_intermediate_size: 1408
  n_shared_experts: 1
  first_k_dense_replace: 1
