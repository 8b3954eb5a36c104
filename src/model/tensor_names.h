#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/shape.h"

// The names of a model's modules in its checkpoints, without `.weight` and `.bias`.
namespace ingot::model {

/// What the name of a router's bias ends with.
inline constexpr const char* kRouterBias = "gate.e_score_correction_bias";

struct OuterNames {
  std::string root;  // what all names but the head's start with
  std::string embedding;
  std::string positions;
  std::string final_norm;
  std::string head = "lm_head";
};

/// Empty where a branch has no such norm.
struct NormNames {
  std::string before;
  std::string after;
  std::string of_sum;
};

struct BlockNames {
  std::string attention;         // what the names of its parts start with
  std::string mlp;               // the same
  std::vector<std::string> qkv;  // three, or one that holds them all
  std::string out;
  std::vector<std::string> widen;  // gate and up, or one that holds what there is of them
  std::string down;
  bool transposed = false;         // those matrices are stored [in, out]
  std::array<NormNames, 2> norms;  // of attention and of the MLP

  /// Tensors of a sparse block.
  std::string router() const { return mlp + "gate.weight"; }
  std::string router_bias() const { return mlp + kRouterBias; }
};

OuterNames outer_names(const Shape& shape);
BlockNames block_names(const Shape& shape, int64_t layer);

/// Whether a matrix or its module is one of those that are stored [in, out].
bool is_stored_transposed(const std::string& name);

}  // namespace ingot::model
