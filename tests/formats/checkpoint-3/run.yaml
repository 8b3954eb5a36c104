# run/ holds this run's checkpoint at step 2, which two shards wrote, and losses.json the losses of
# steps 3 to 5.
model: {hidden_size: 2, intermediate_size: 4, num_hidden_layers: 1, mup: {base_width: 1}}
data: {train: ../../reference/tokens.npy}
train: {steps: 5, seq_len: 8, batch_size: 2, precision: fp32}
optim: {name: muon, lr: 0.05, orthogonalize_dtype: fp32, schedule_free: true}
