# Llama 3 8B under muP and Muon, in 8 shards: the defaults of rlrs/maester.
#
#   ingot train pretrain-full --ranks 8
#
# maester names no data, so that is ingot's choice. The tokenizer is gated: accept its terms, and
# set HF_TOKEN.
extends: llama3-8b
out: runs/pretrain-full
tokenizer: meta-llama/Meta-Llama-3-8B
model:
  mup: {base_width: 512}
data:
  train: hf://datasets/HuggingFaceFW/fineweb-edu/sample/10BT/*.parquet
train:
  steps: 1000
  seq_len: 8192
  batch_size: 16 # 2 rows on each rank
  precision: bf16-mixed
  clip: 2
optim:
  name: muon
  lr: 0.02
  momentum: 0.95
  weight_decay: 0.01
  adamw: {lr: 3e-4, betas: [0.9, 0.95], eps: 1e-9, weight_decay: 0}
schedule:
  name: cosine
  warmup: 100
  min_ratio: 0.1
parallel:
  shard: 8
checkpoint:
  every: 1000
plan:
  open_inputs: false
