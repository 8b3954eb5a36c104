# The authors' later recipe: CulturaX, an infinite schedule, attention within documents.
extends: adapt-full
out: runs/adapt-hindsight-full
data:
  train: hf://datasets/uonlp/CulturaX/de/*.parquet
  text_field: text
  valid: hf://datasets/uonlp/CulturaX/de/de_part_00000.parquet
  frame: bos
  attend: document
  ignore_targets: [bos]
optim:
  lr: 3e-5
schedule:
  name: infinite
  cooldown: 4608
  anneal: 1075
  plateau_ratio: 0.55 # 1.65e-5
  min_ratio: 0.0666666667 # 2e-6
eval:
  max_words: null
