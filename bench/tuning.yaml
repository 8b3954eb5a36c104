# The run of `python -m bench.tuning`: 0.2M parameters on 1M tokens, on one thread.
threads: 1
tokenizer: bytes
model: {hidden_size: 64, num_hidden_layers: 4}
data: {valid: 0.02}
train: {steps: 500, batch_size: 16, seq_len: 128, precision: fp32}
schedule: {warmup: 0.05}
checkpoint: {every: 0}
eval: {every: 25}
log: {report: false}
