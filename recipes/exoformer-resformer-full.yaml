# exoformer-full as ResFormer: the first block's values.
extends: exoformer-full
out: runs/exoformer-resformer-full
model:
  anchor: internal
  anchor_mix: [v]
  anchor_norm: []
  anchor_granularity: scalar
  anchor_dynamic_size: 0
  attention_gate: false
