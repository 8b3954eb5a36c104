# Tunes a small model on packed chats, with the loss on the answers.
#
#   ingot train pretrain
#   ingot train chat model.from=runs/pretrain
#   ingot generate runs/chat --chat --prompt "What is train.clip?"
#
# Without model.from, it trains fresh weights.
out: runs/chat
data:
  train: builtin:chats
train:
  epochs: 3
  seq_len: 256
  batch_size: 4
  clip: 2
optim:
  lr: 1e-3
  eps: 1e-9
  weight_decay: 0
schedule:
  warmup: 0.1
parallel: {replicate: 1, shard: auto}
