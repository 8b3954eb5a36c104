# Gemma 3 12B, without its vision tower.
model:
  arch: gemma3
  vocab_size: 262144
  hidden_size: 3840
  intermediate_size: 15360
  num_hidden_layers: 48
  num_attention_heads: 16
  num_key_value_heads: 8
  head_dim: 256
  max_position_embeddings: 131072
  tie_word_embeddings: true
  rms_norm_eps: 1e-6
  rope_theta: 1000000
  sliding_window: 1024
  query_pre_attn_scalar: 256
  rope_scaling: {rope_type: linear, factor: 8}
