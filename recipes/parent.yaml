# A small Llama, for the recipes that start from a trained model.
#
#   ingot train parent
out: runs/parent
tokenizer: bytes
model:
  hidden_size: 96
  intermediate_size: 256
  num_hidden_layers: 8
  num_attention_heads: 3
data:
  train: builtin:text
  valid: 0.1
train:
  steps: 500
  seq_len: 128
  batch_size: 16
optim:
  lr: 3e-3
  betas: [0.9, 0.99]
schedule:
  warmup: 0.2
  min_ratio: 0.02
eval:
  every: 0
