#pragma once

#include "optim/algorithm.h"
#include "optim/optim_config.h"

namespace ingot::optim {

/// What an algorithm takes as one tensor: a parameter, or a stack of them joined by rows. It is a
/// plan, and holds no memory.
struct Subject {
  std::vector<params::ParameterSpec> members;
  Dims shape;
  Hyper hyper;
  const Algorithm* algorithm;
  int64_t owner = 0;  // the rank that runs an algorithm that is not elementwise

  /// Its whole state is stored under that of its first member.
  const std::string& name() const { return members.front().name; }
  int64_t size() const;
  double cost() const { return algorithm->cost(shape, hyper); }

  /// What its owner keeps.
  std::vector<StateSpec> whole_state() const;
  /// What is kept for a member's elements, by whichever rank has them.
  std::vector<StateSpec> member_state(size_t member, at::ScalarType weight_type) const;
};

/// What `Rounding::kKahan` keeps for weights in bf16.
inline constexpr const char* kCarry = "carry";

at::ScalarType type_of(const StateSpec& state, at::ScalarType weight_type);

/// Of the tensors that are not frozen, in their order. `config` must be settled.
std::vector<Subject> subjects_of(const OptimConfig& config,
                                 const std::vector<params::UnitSpec>& units,
                                 const params::Names& frozen);

/// For each an owner that keeps a piece of it, so that the ranks have about equal costs.
std::vector<int64_t> owners_of(const std::vector<Subject>& subjects, const parallel::Mesh& mesh);

}  // namespace ingot::optim
