# The sizes of GPT-2 124M in a Llama. The gated MLP has the weights of GPT-2's 3072-wide one, and
# the vocabulary is padded to a multiple of 128, as is usual.
model:
  arch: llama
  vocab_size: 50304
  hidden_size: 768
  intermediate_size: 2048
  num_hidden_layers: 12
  num_attention_heads: 12
  num_key_value_heads: 12
  tie_word_embeddings: true
train:
  seq_len: 1024
  batch_size: 16
optim:
  name: adamw
