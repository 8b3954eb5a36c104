# exoformer as E-NuResFormer: the first block's projections.
extends: exoformer
out: runs/exoformer-nuresformer
model:
  anchor: internal
  anchor_dynamic_size: 0
