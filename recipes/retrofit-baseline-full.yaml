# TinyLlama on the data of retrofit-full, with no loop.
#
# It holds all that the two share. The data is gated: accept its terms, and set HF_TOKEN.
out: runs/retrofit-baseline-full
model:
  from: TinyLlama/TinyLlama-1.1B-intermediate-step-1431k-3T
data:
  train: {dataset: nvidia/Nemotron-CC-Math-v1, config: 4plus}
train:
  steps: 50000
  seq_len: 1024
  batch_size: 1024
  precision: bf16-mixed
  clip: 1
optim:
  name: muon
  lr: 1e-3
  weight_decay: 1e-4
  adamw: {lr: 5e-5, betas: [0.9, 0.95], eps: 1e-10}
  groups:
    - {role: vector, name: adamw, weight_decay: 1e-4} # the original decays norms too
schedule:
  name: wsd
  warmup: 0.0025
  decay: 0.6
  decay_shape: cosine
  min_ratio: 0.001
plan:
  open_inputs: false
  source:
    vocab_size: 32000
    hidden_size: 2048
    intermediate_size: 5632
    num_hidden_layers: 22
    num_attention_heads: 32
    num_key_value_heads: 4
    tie_word_embeddings: false
