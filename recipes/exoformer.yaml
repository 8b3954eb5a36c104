# A small Dynamic E-ExoFormer, with the paper's optimizer.
#
#   ingot train exoformer
#   ingot sweep exoformer-baseline exoformer --baseline exoformer-baseline --vary seed=0,1,2 \
#     --out runs/anchors
out: runs/exoformer
tokenizer: bytes
model:
  arch: exoformer
  hidden_size: 96
  num_hidden_layers: 6
  num_attention_heads: 3
data:
  train: builtin:text
  valid: 0.02
train:
  steps: 600
  seq_len: 128
  batch_size: 16
  z_loss: 1e-5
optim:
  name: muon
  lr: 0.01
  weight_decay: 0.1
  orthogonalize: polar_express
  normuon_beta: 0.95
  cautious: true
  stack: true
  momentum_warmup: 100
  momentum_cooldown: 100
  adamw: {lr: 3e-3, weight_decay: 0}
schedule:
  name: wsd
  warmup: 0.0333
  decay: 0.2
  min_ratio: 0.1
eval:
  every: 0.1
