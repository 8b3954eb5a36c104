# The same model on 105B tokens, with a linear decay.
extends: optimizers-full
out: runs/optimizers-long-full
train:
  steps: 100000
schedule:
  name: linear
  min_ratio: 0.1
