# exoformer-full as E-NuResFormer: the first block's projections.
extends: exoformer-full
out: runs/exoformer-nuresformer-full
model:
  anchor: internal
  anchor_dynamic_size: 0
