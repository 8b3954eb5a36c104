# exoformer as the baseline: no anchor and no gate.
extends: exoformer
out: runs/exoformer-baseline
model:
  anchor: none
  attention_gate: false
