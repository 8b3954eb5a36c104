# run/ holds this run's checkpoint at step 2, and losses.json the losses of steps 3 to 5.
model: {hidden_size: 2, intermediate_size: 4, num_hidden_layers: 1}
data: {train: ../../reference/tokens.npy}
train: {steps: 5, seq_len: 8, batch_size: 2, precision: fp32}
optim: {lr: 0.05}
