#pragma once

#include <string>

#include "ops/op_case.h"

// A case for each op, of any size. `type` is the compute type.
namespace ingot::ops::cases {

OpCase embedding(int64_t tokens, int64_t vocab, int64_t width);
/// The output is a gradient of `type`, as bf16 weights have.
OpCase embedding_gradient(int64_t tokens, int64_t vocab, int64_t width, at::ScalarType type);
enum class NormKind { kRms, kLayer, kOffset, kBare };
OpCase add_norm(int64_t rows, int64_t width, bool adds, at::ScalarType type,
                NormKind kind = NormKind::kRms);
OpCase dropout(int64_t length, int64_t width, at::ScalarType type);
/// With a transposed weight, a short bias and two adapters, of which one drops out.
OpCase adapted_linear(int64_t length, at::ScalarType type);
OpCase linear(int64_t rows, int64_t inputs, int64_t outputs, at::ScalarType type);
/// `gain` multiplies the weights, to saturate the gate or the softmax.
OpCase mlp(int64_t rows, int64_t hidden, double gain, at::ScalarType type, MlpOptions options = {});
OpCase route(int64_t rows, int64_t experts, RouterOptions options, bool biased,
             at::ScalarType type);
/// Three slots a token, some of them unused. The experts' loads differ, the second has no token,
/// and the third has adapters.
OpCase experts(int64_t rows, int64_t count, at::ScalarType type, MlpOptions options = {});
/// The same with aligned sizes and no adapters, as grouped products need.
OpCase regular_experts(int64_t rows, int64_t count, at::ScalarType type);
OpCase activate(int64_t rows, int64_t width, Activation activation, at::ScalarType type);
OpCase head_loss(int64_t rows, int64_t vocab, double gain, LossOptions options,
                 at::ScalarType type);
OpCase sum_squares(int64_t size, at::ScalarType type = at::kFloat);
/// Four steps. The outputs are the weights, the state, the copy's error of rounding, and the sums.
/// `plain` is AdamW; otherwise every option is on.
OpCase adam(int64_t size, at::ScalarType type, bool plain);
OpCase descend(int64_t size);
OpCase fill_normal(int64_t size);

/// The output is the error of rounding, so any other choice of a neighbour shows.
OpCase round_stochastically(int64_t size);

struct Heads {
  int64_t queries;
  int64_t keys;
  int64_t size;
  int64_t before = 0;  // channels that do not turn, as in Angles
  int64_t after = 0;
};

OpCase qkv_rotary(int64_t rows, Heads heads, at::ScalarType type);
/// Four paths that between them take each step, norm width and granularity.
OpCase shaped_heads(int64_t rows, Heads heads, bool interleaved, at::ScalarType type);

struct Attending {
  int64_t rows;
  int64_t length;
  Heads heads;
  uint64_t document = 0;  // positions restart about this often, at seeded places; 0 for never
  int64_t padding = 0;    // tokens at the end of each row that see only themselves
  int64_t window = 0;
  double soft_cap = 0;
  double dropout = 0;
  int64_t first_head = 0;

  Mask mask(at::Device device) const;
};

OpCase attention(const Attending& sizes, at::ScalarType type);

/// Every op once or twice, at sizes that take the paths of a real run. Attention has heads of 64.
std::vector<std::pair<std::string, OpCase>> standard(at::ScalarType type);

}  // namespace ingot::ops::cases
