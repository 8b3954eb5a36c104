#pragma once

#include <vector>

#include "optim/subject.h"
#include "params/store.h"

namespace ingot::optim {

/// A subject, with what this rank keeps for it.
struct Trainee {
  struct Member {
    const params::Parameter* parameter;
    State state;  // flat, of the kept elements

    Span span() const { return {parameter->kept, state}; }
  };

  Subject subject;
  std::vector<Member> members;
  State whole;  // empty but on its owner
};

/// A trainee's update in one step.
struct Task {
  const Trainee* trainee;
  std::vector<Update> updates;  // of each member. The first is also that of the whole.
};

/// Both are called by all ranks with the same tasks.
void run_elementwise(std::vector<Task>& tasks, const params::Store& store);
/// Each gradient goes to its owner, and the direction comes back to all ranks that keep a part of
/// the tensor. A few tensors at a time are computed, while those before and after are on their way.
void run_whole(const std::vector<Task>& tasks, const params::Store& store);

}  // namespace ingot::optim
