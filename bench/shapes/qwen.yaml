# The sizes of Qwen2.5-0.5B in a Llama: a large vocabulary, and few key/value heads.
model:
  arch: llama
  vocab_size: 151936
  hidden_size: 896
  intermediate_size: 4864
  num_hidden_layers: 24
  num_attention_heads: 14
  num_key_value_heads: 2
  tie_word_embeddings: true
train:
  seq_len: 1024
  batch_size: 8
optim:
  name: adamw
