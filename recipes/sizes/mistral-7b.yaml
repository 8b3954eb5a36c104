# Mistral 7B v0.1, without its window.
model:
  arch: mistral
  vocab_size: 32000
  hidden_size: 4096
  intermediate_size: 14336
  num_hidden_layers: 32
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  max_position_embeddings: 32768
  tie_word_embeddings: false
  rms_norm_eps: 1e-5
  rope_theta: 10000
