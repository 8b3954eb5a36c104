# exoformer-full as E-ExoFormer: no dynamic scales.
extends: exoformer-full
out: runs/exoformer-static-full
model:
  anchor_dynamic_size: 0
