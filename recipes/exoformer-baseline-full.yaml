# exoformer-full as the baseline: no anchor and no gate.
extends: exoformer-full
out: runs/exoformer-baseline-full
model:
  anchor: none
  attention_gate: false
