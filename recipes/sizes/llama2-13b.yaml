# Llama 2 13B.
model:
  arch: llama
  vocab_size: 32000
  hidden_size: 5120
  intermediate_size: 13824
  num_hidden_layers: 40
  num_attention_heads: 40
  num_key_value_heads: 40
  head_dim: 128
  max_position_embeddings: 4096
  tie_word_embeddings: false
  rms_norm_eps: 1e-5
  rope_theta: 10000
