# Tunes the model of pretrain-full on packed chats, in 8 shards.
#
#   ingot train chat-full --ranks 8
#
# maester has no settings of its own for this. The step is that of pretrain-full; the data, and
# rates a tenth as large, are ingot's choice.
out: runs/chat-full
model:
  from: runs/pretrain-full/model
data:
  train: {dataset: HuggingFaceTB/smoltalk, config: all}
  pack: true
  loss_on: assistant
train:
  steps: 1000
  seq_len: 8192
  batch_size: 16
  precision: bf16-mixed
  clip: 2
optim:
  name: muon
  lr: 2e-3
  weight_decay: 0.01
  adamw: {lr: 3e-5, betas: [0.9, 0.95], eps: 1e-9, weight_decay: 0}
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
  source:
    vocab_size: 128256
    hidden_size: 4096
    intermediate_size: 14336
    num_hidden_layers: 32
    num_attention_heads: 32
    num_key_value_heads: 8
    tie_word_embeddings: false
