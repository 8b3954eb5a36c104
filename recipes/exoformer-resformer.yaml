# exoformer as ResFormer: the first block's values.
extends: exoformer
out: runs/exoformer-resformer
model:
  anchor: internal
  anchor_mix: [v]
  anchor_norm: []
  anchor_granularity: scalar
  anchor_dynamic_size: 0
  attention_gate: false
