# The smaller model of the optimizer recipes.
model:
  arch: normformer
  vocab_size: 32768
  hidden_size: 576
  intermediate_size: 1536
  num_hidden_layers: 30
  num_attention_heads: 9
  num_key_value_heads: 3
  head_dim: 64
  max_position_embeddings: auto
  tie_word_embeddings: true
  rms_norm_eps: 1e-6
  rope_theta: 1000000
