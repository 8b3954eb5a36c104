# A small NormFormer under Kron, on which to compare optimizers.
#
#   ingot sweep optimizers --vary optim.name=adamw,kron,shampoo,caspr --out runs/comparison
#
# Each optimizer gets its own default rate.
out: runs/optimizers
tokenizer: bytes
model:
  arch: normformer
  hidden_size: 96
  num_hidden_layers: 3
  num_attention_heads: 3
data:
  train: builtin:text
  valid: 0.02
  frame: bos
  ignore_targets: [bos]
train:
  steps: 400
  seq_len: 128
  batch_size: 16
  clip: 0
optim:
  name: kron
  betas: [0.95, 0.95]
  weight_decay: 0.1
  normalize_grad: true
  groups:
    - {match: embed_tokens, weight_decay: 0}
schedule:
  name: linear
  warmup: 0.1
  min_ratio: 0.1
eval:
  every: 50
