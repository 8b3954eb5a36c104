# Gemma 3 27B, without its vision tower.
model:
  arch: gemma3
  vocab_size: 262144
  hidden_size: 5376
  intermediate_size: 21504
  num_hidden_layers: 62
  num_attention_heads: 32
  num_key_value_heads: 16
  head_dim: 128
  max_position_embeddings: 131072
  tie_word_embeddings: true
  rms_norm_eps: 1e-6
  rope_theta: 1000000
  sliding_window: 1024
  query_pre_attn_scalar: 168
  rope_scaling: {rope_type: linear, factor: 8}
