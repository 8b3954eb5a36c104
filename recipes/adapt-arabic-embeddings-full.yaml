# The first phase for Arabic: 100 steps of the embeddings alone.
#
#   ingot swap-tokenizer mistralai/Mistral-7B-v0.1 --tokenizer tok-ar --init focus \
#     focus.vectors=konstantindobler/fasttext-ar-sentencepiece-bpe-32k --out swapped
#   ingot train adapt-arabic-embeddings-full --ranks 8
#   ingot train adapt-hindsight-full --ranks 8 model.from=runs/adapt-arabic-embeddings-full/model \
#     'data.train=hf://datasets/uonlp/CulturaX/ar/*.parquet' \
#     data.valid=hf://datasets/uonlp/CulturaX/ar/ar_part_00000.parquet
extends: adapt-hindsight-full
out: runs/adapt-arabic-embeddings-full
data:
  train: hf://datasets/uonlp/CulturaX/ar/*.parquet
  valid: hf://datasets/uonlp/CulturaX/ar/ar_part_00000.parquet
train:
  steps: 100
  only: [embed_tokens, lm_head]
optim:
  lr: 4e-4
schedule:
  warmup: 10
  cooldown: 60
  anneal: 14
  plateau_ratio: 0.5 # 2e-4
  min_ratio: 0.025 # 1e-5
