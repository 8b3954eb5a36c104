# exoformer as E-ExoFormer: no dynamic scales.
extends: exoformer
out: runs/exoformer-static
model:
  anchor_dynamic_size: 0
