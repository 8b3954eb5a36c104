# Gemma 3 1B.
model:
  arch: gemma3
  vocab_size: 262144
  hidden_size: 1152
  intermediate_size: 6912
  num_hidden_layers: 26
  num_attention_heads: 4
  num_key_value_heads: 1
  head_dim: 256
  max_position_embeddings: 32768
  tie_word_embeddings: true
  rms_norm_eps: 1e-6
  rope_theta: 1000000
  sliding_window: 512
  query_pre_attn_scalar: 256
