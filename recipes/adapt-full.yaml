# Mistral 7B to German, on 8B tokens in pure bf16 (Dobler and de Melo, 2024).
#
#   ingot swap-tokenizer mistralai/Mistral-7B-v0.1 --tokenizer tok-de --init focus \
#     focus.vectors=konstantindobler/fasttext-de-sentencepiece-bpe-32k --out swapped
#   ingot train adapt-full --ranks 8
#
# Those vectors are of the authors' tokenizer, which has 32,768 ids; for another, set focus.corpus.
# The data is gated: accept its terms, and set HF_TOKEN.
#
# The original also decays the norms, and rounds to nearest. To copy that, add
# optim.rounding=nearest 'optim.groups=[{match: norm, weight_decay: 0.05}]'.
out: runs/adapt-full
model:
  from: swapped
data:
  train: hf://datasets/oscar-corpus/OSCAR-2301/compressed/de_meta/*.jsonl.zst
  text_field: content
  valid: hf://datasets/oscar-corpus/OSCAR-2301/compressed/de_meta/*_part_1.jsonl.zst
  frame: eos
  attend: row
train:
  steps: 7680
  seq_len: 4096
  batch_size: 256
  precision: bf16
  clip: 1
optim:
  lr: 4e-5
  betas: [0.9, 0.95]
  eps: 1e-8
  weight_decay: 0.05
schedule:
  name: cosine
  warmup: 76
  min_ratio: 0.05 # 2e-6
parallel: {replicate: 1, shard: auto}
checkpoint:
  every: 0.1
eval:
  at_start: true
  every: 0.05
  max_documents: 10000
  max_words: 512
log:
  tensor_stats: 10
plan:
  open_inputs: false
  source:
    arch: mistral
    vocab_size: 32768
    hidden_size: 4096
    intermediate_size: 14336
    num_hidden_layers: 32
    num_attention_heads: 32
    num_key_value_heads: 8
    tie_word_embeddings: false
