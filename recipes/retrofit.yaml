# Teaches a retrofitted model to use its loop, in a few minutes:
#
#   ./ingot train recipes/shakespeare.yaml data.train=tinyshakespeare.txt out=runs/parent \
#     model.hidden_size=96 model.intermediate_size=256 model.num_hidden_layers=8 \
#     model.num_attention_heads=3 train.steps=500
#   ./ingot retrofit runs/parent --out runs/looped
#   ./ingot train recipes/retrofit.yaml model.from=runs/looped data.train=tinyshakespeare.txt
out: runs/retrofit
seed: 1 # another order than the parent's
model:
  arch: recurrent
data:
  valid: 0.1
recurrence:
  mean: 4
  backprop: 4
  warmup: 0.5
  warmup_shape: 1-sqrt
  eval: [1, 2, 4, 8, 16, 32]
train:
  steps: 500
  seq_len: 128
  batch_size: 16
optim:
  lr: 2e-3
  betas: [0.9, 0.99]
schedule:
  warmup: 25
  min_ratio: 0.02
eval:
  every: 0
