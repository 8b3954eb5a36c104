# Teaches a small retrofitted model to use its loop.
#
#   ingot train parent
#   ingot retrofit runs/parent --out runs/looped
#   ingot train retrofit model.from=runs/looped
#
# Without model.from, it trains a recurrent model from fresh weights.
out: runs/retrofit
seed: 1 # another order than the parent's
model:
  arch: recurrent
data:
  train: builtin:text
  valid: 0.1
recurrence:
  mean: 4
  backprop: 4
  warmup: 0.5
  warmup_shape: 1-sqrt
  eval: [1, 2, 4, 8]
train:
  steps: 500
  seq_len: 128
  batch_size: 16
optim:
  lr: 2e-3
  betas: [0.9, 0.99]
schedule:
  warmup: 0.05
  min_ratio: 0.02
eval:
  every: 0
