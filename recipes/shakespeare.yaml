# A byte-level model of Shakespeare, whose text you give it.
#
#   ingot train shakespeare data.train=tinyshakespeare.txt
#   ingot generate runs/shakespeare --prompt ROMEO:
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
  steps: 800
  seq_len: 128
  batch_size: 16
optim:
  name: muon
  lr: 0.01
  adamw: {lr: 3e-3}
schedule:
  name: wsd
  warmup: 0.025
  decay: 0.6
  min_ratio: 0.02
eval:
  every: 400
