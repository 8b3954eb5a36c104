#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <set>
#include <string>
#include <vector>

// A model's parameters, described without allocating them.
namespace ingot::params {

enum class Role { kEmbedding, kHead, kMatrix, kVector };

inline std::vector<std::string> spellings(Role /*tag*/) {
  return {"embedding", "head", "matrix", "vector"};
}

struct ParameterSpec {
  std::string name;  // as in a Hugging Face checkpoint
  std::vector<int64_t> shape;
  Role role = Role::kMatrix;
  double mean = 0;  // of fresh values
  double deviation = 0;
  double cutoff = 0;      // in deviations, beyond which a value is drawn again; 0 is none
  bool uniform = false;   // or else normal
  std::string tied_name;  // the head's name, if this embedding is the head too
  /// Neighbours with the same label project the same input, and ops take them as one.
  std::string stack;
  double rate_scale = 1;    // muP's factor on an Adam-like rate
  double export_scale = 1;  // folds the forward pass's multipliers into a saved model

  /// Whether it enters a matrix product.
  bool multiplies() const {
    return role == Role::kMatrix || role == Role::kHead || !tied_name.empty();
  }

  int64_t size() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  }
};

/// Parameters that lie end to end in one buffer: a block, the embedding, or the head.
using UnitSpec = std::vector<ParameterSpec>;

using Names = std::set<std::string>;

inline int64_t parameter_count(const UnitSpec& unit) {
  int64_t count = 0;
  for (const auto& parameter : unit) count += parameter.size();
  return count;
}

inline int64_t parameter_count(const std::vector<UnitSpec>& units) {
  int64_t count = 0;
  for (const auto& unit : units) count += parameter_count(unit);
  return count;
}

}  // namespace ingot::params
