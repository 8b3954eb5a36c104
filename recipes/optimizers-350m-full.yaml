# A NormFormer of 350M parameters under Kron, on 262B tokens.
extends: [optimizers-long-full, normformer-350m]
out: runs/optimizers-350m-full
train:
  steps: 250000
optim:
  kron: {min_prob: 0.05}
