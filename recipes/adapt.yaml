# Takes a small English model to a new language and tokenizer. The language is C++.
#
#   ingot train parent data.train=builtin:docs out=runs/english
#   ingot tokenizer-train --vocab 1024 --out runs/cpp-tokenizer builtin:code
#   ingot swap-tokenizer runs/english --tokenizer runs/cpp-tokenizer --init focus \
#     focus.corpus=builtin:code focus.dim=64 --out runs/swapped
#   ingot train adapt model.from=runs/swapped
#
# Without model.from, it trains fresh weights.
out: runs/adapt
data:
  train: builtin:code
  valid: 0.02
  frame: bos
  attend: document
  ignore_targets: [bos]
train:
  steps: 400
  seq_len: 128
  batch_size: 16
  only: [embed_tokens, lm_head]
  only_steps: 0.1
optim:
  lr: 3e-3
  weight_decay: 0.05
schedule:
  name: infinite
  warmup: 0.02
  cooldown: 0.6
  anneal: 0.14
  plateau_ratio: 0.55
  min_ratio: 0.067
eval:
  at_start: true
  every: 0.1
