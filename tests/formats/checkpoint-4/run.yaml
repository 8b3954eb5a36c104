# run/ holds this run's checkpoint at step 2, which four ranks wrote under parallel.tensor=2 and
# parallel.expert=2, and losses.json the losses of steps 3 to 5 on one rank that never stopped.
model:
  arch: glm4_moe
  hidden_size: 2
  num_hidden_layers: 1
  num_attention_heads: 2
  num_key_value_heads: 1
  head_dim: 4
  first_k_dense_replace: 0
  num_experts: 2
  num_experts_per_tok: 1
  norm_topk_prob: false
  moe_intermediate_size: 3
  initializer_range: 0.5
data: {train: ../../reference/tokens.npy}
train: {steps: 5, seq_len: 8, batch_size: 2, precision: fp32, router_bias_rate: 0.05}
optim: {lr: 0.05}
