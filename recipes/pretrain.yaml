# A small Llama under muP and Muon, sharded over any ranks that it is given.
#
#   ingot train pretrain --ranks 2
#
# The rates suit any model.hidden_size. The recipe `chat` goes on from here.
out: runs/pretrain
tokenizer: bytes
model:
  hidden_size: 128
  num_hidden_layers: 4
  head_dim: 32
  mup: {base_width: 64}
data:
  train: builtin:text
  valid: 0.02
train:
  steps: 500
  seq_len: 256
  batch_size: 8
  clip: 2
optim:
  name: muon
  lr: 0.02
  weight_decay: 0.01
  adamw: {lr: 3e-3, eps: 1e-9, weight_decay: 0}
schedule:
  warmup: 0.1
parallel: {replicate: 1, shard: auto}
eval:
  every: 0.1
