# exoformer-full as Gated Attention: no anchor.
extends: exoformer-full
out: runs/exoformer-gated-full
model:
  anchor: none
