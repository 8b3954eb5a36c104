# Llama 3.2 3B, without its rotary scaling.
model:
  arch: llama
  vocab_size: 128256
  hidden_size: 3072
  intermediate_size: 8192
  num_hidden_layers: 28
  num_attention_heads: 24
  num_key_value_heads: 8
  head_dim: 128
  max_position_embeddings: 8192
  tie_word_embeddings: true
  rms_norm_eps: 1e-5
  rope_theta: 500000
