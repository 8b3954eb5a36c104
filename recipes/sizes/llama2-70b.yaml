# Llama 2 70B.
model:
  arch: llama
  vocab_size: 32000
  hidden_size: 8192
  intermediate_size: 28672
  num_hidden_layers: 80
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 128
  max_position_embeddings: 4096
  tie_word_embeddings: false
  rms_norm_eps: 1e-5
  rope_theta: 10000
