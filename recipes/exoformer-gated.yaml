# exoformer as Gated Attention: no anchor.
extends: exoformer
out: runs/exoformer-gated
model:
  anchor: none
