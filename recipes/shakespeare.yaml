# A byte-level model of Shakespeare, in about five minutes on two cores:
#
#   ./ingot train recipes/shakespeare.yaml data.train=tinyshakespeare.txt
#   ./ingot generate runs/shakespeare --prompt ROMEO:
#
# The text is data/tinyshakespeare/input.txt of github.com/karpathy/char-rnn.
out: runs/shakespeare
tokenizer: bytes
model:
  hidden_size: 128
  intermediate_size: 384
  num_hidden_layers: 4
  num_attention_heads: 4
  tie_word_embeddings: true
data:
  valid: 0.1 # the file's last tenth
train:
  steps: 2000
  seq_len: 128
  batch_size: 16
optim:
  lr: 3e-3
  betas: [0.9, 0.99]
schedule:
  warmup: 100
  min_ratio: 0.02
eval:
  every: 500
