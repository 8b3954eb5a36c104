# TinyLlama with a loop, on 52B tokens of mathematics (McLeish et al., 2025).
#
#   ingot retrofit TinyLlama/TinyLlama-1.1B-intermediate-step-1431k-3T --out looped
#   ingot train retrofit-full --ranks 8
#
# The paper also retrofits Llama-3.2-1B and OLMo-2-1B, and has means from 4 to 32. For its runs of
# AdamW and ELLIS, add optim.name=NAME optim.lr=5e-5 optim.groups.0.name=NAME.
extends: retrofit-baseline-full
out: runs/retrofit-full
model:
  from: looped
recurrence:
  mean: 32
  backprop: 8
  draws: 2
  warmup: 0.75
  warmup_shape: 1-sqrt
  eval: [1, 2, 4, 8, 16, 32]
plan:
  source:
    arch: recurrent
    num_hidden_layers: 16
    prelude_layers: 4
    core_layers: 8
    coda_layers: 4
