# Llama 3 70B.
model:
  arch: llama
  vocab_size: 128256
  hidden_size: 8192
  intermediate_size: 28672
  num_hidden_layers: 80
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 128
  max_position_embeddings: 8192
  tie_word_embeddings: false
  rms_norm_eps: 1e-5
  rope_theta: 500000
