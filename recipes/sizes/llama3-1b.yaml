# Llama 3.2 1B, without its rotary scaling.
model:
  arch: llama
  vocab_size: 128256
  hidden_size: 2048
  intermediate_size: 8192
  num_hidden_layers: 16
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 64
  max_position_embeddings: 8192
  tie_word_embeddings: true
  rms_norm_eps: 1e-5
  rope_theta: 500000
