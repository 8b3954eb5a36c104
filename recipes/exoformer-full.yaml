# Dynamic E-ExoFormer of 1B parameters, on 10B tokens of FineWeb-Edu (Su, 2026).
#
#   ingot train exoformer-full
#
# These are the defaults of the author's script. It has 57,601 ids, since it reads the files'
# headers as tokens, and it keeps norms and coefficients in fp32.
out: runs/exoformer-full
seed: 42
tokenizer: openai-community/gpt2
model:
  arch: exoformer
  vocab_size: 50257
  hidden_size: 1536
  intermediate_size: 3072
  num_hidden_layers: 32
  num_attention_heads: 16
data:
  train: hf://datasets/kjj0/finewebedu10B-gpt2/finewebedu_train_*.bin
  valid: hf://datasets/kjj0/finewebedu10B-gpt2/finewebedu_val_000000.bin
  attend: document
  separator: 50256
  separator_position: start
train:
  steps: 38147
  seq_len: 2048
  batch_size: 128
  precision: bf16
  clip: 1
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
  adamw: {lr: 3e-3, betas: [0.9, 0.95], eps: 1e-8, weight_decay: 0}
schedule:
  name: wsd
  warmup: 1000
  decay: 7629
  decay_shape: linear
  min_ratio: 0.1
checkpoint:
  every: 10000
eval:
  every: 100
  rows: 160
  train_rows: 160
plan:
  open_inputs: false
