# The larger model of the optimizer recipes.
model:
  arch: normformer
  vocab_size: 32768
  hidden_size: 960
  intermediate_size: 2560
  num_hidden_layers: 32
  num_attention_heads: 15
  num_key_value_heads: 5
  head_dim: 64
  max_position_embeddings: auto
  tie_word_embeddings: true
  rms_norm_eps: 1e-6
  rope_theta: 1000000
