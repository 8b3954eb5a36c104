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

/// An expert lies with one member of an expert group. A statistic is fp32, and is kept up to date
/// without a gradient.
enum class Kind { kDense, kExpert, kStatistic };

struct ExpertIndex {
  int64_t index = 0;
  int64_t count = 1;
};

/// A stretch of an axis that a tensor group shares out in whole blocks, such as heads. With fewer
/// blocks than members, several have the same.
struct Section {
  int64_t size;
  int64_t blocks = 1;
};

struct Split {
  int64_t axis = 0;
  std::vector<Section> sections;  // which make up the axis; none leaves the tensor whole
};

using Names = std::set<std::string>;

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
  bool exact = false;       // a matrix that ops read as it is trained, not in the compute type
  Split split;
  Kind kind = Kind::kDense;
  ExpertIndex expert;

  bool is_trained(const Names& frozen) const {
    return kind != Kind::kStatistic && !frozen.contains(name);
  }

  /// Whether it enters a matrix product.
  bool multiplies() const {
    return role == Role::kMatrix || role == Role::kHead || !tied_name.empty();
  }

  int64_t size() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  }
};

/// Parameters of one kind that lie end to end in one buffer: a block, its experts, the embedding,
/// or the head.
using UnitSpec = std::vector<ParameterSpec>;

inline Kind kind_of(const UnitSpec& unit) {
  return unit.empty() ? Kind::kDense : unit.front().kind;
}

inline int64_t element_count(const UnitSpec& unit) {
  int64_t count = 0;
  for (const auto& parameter : unit) count += parameter.size();
  return count;
}

/// Statistics are no parameters.
inline int64_t parameter_count(const std::vector<UnitSpec>& units) {
  int64_t count = 0;
  for (const auto& unit : units)
    count += kind_of(unit) == Kind::kStatistic ? 0 : element_count(unit);
  return count;
}

}  // namespace ingot::params
