# A NormFormer of 125M parameters under Kron, on 10B tokens (evanatyourservice/llm-jax).
#
#   ingot train optimizers-full --ranks 8
#
# optim.name=adamw, shampoo or caspr gives the script's other optimizers; it publishes no rates for
# them. The tokenizer is gated: accept its terms, and set HF_TOKEN.
extends: normformer-125m
out: runs/optimizers-full
tokenizer: mistralai/Mistral-7B-v0.3
data:
  train: hf://datasets/HuggingFaceFW/fineweb-edu/data/*/*.parquet
  frame: bos
  ignore_targets: [bos]
  max_document_tokens: 20490 # 10 rows
  shuffle_rows: 20480
train:
  steps: 10000
  seq_len: 2048
  batch_size: 512
  precision: bf16-mixed
  recompute: selective
  clip: 0
optim:
  name: kron
  lr: 1e-3
  betas: [0.95, 0.95]
  weight_decay: 0.1
  normalize_grad: true
  groups:
    - {match: embed_tokens, weight_decay: 0}
schedule:
  name: constant
  warmup: 1000
parallel: {replicate: 1, shard: auto}
checkpoint:
  every: 1000
  keep: 1
  milestone: 25000
eval:
  every: 1000
  tasks:
    hellaswag: https://raw.githubusercontent.com/rowanz/hellaswag/master/data/hellaswag_val.jsonl
log:
  every: 10
  mean: true
plan:
  open_inputs: false
