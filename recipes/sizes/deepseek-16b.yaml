# DeepSeek-V2-Lite, balanced by a bias as V3 is.
model:
  arch: deepseek_v3
  vocab_size: 102400
  hidden_size: 2048
  intermediate_size: 10944
  num_hidden_layers: 27
  num_attention_heads: 16
  num_key_value_heads: auto
  head_dim: auto
  max_position_embeddings: auto
  tie_word_embeddings: false
  rms_norm_eps: 1e-6
  rope_theta: 10000
  kv_lora_rank: 512
  q_lora_rank: null
  qk_nope_head_dim: 128
  qk_rope_head_dim: 64
  v_head_dim: 128
  num_experts: 64
  num_experts_per_tok: 6
  moe_intermediate_size: 1408
  n_shared_experts: 2
  first_k_dense_replace: 1
  scoring_func: softmax
  norm_topk_prob: false
  routed_scaling_factor: 1
