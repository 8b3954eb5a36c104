#include <ATen/TensorOperators.h>

#include "optim/norms.h"
#include "optim/task.h"
#include "optim/widening.h"
#include "params/tensors.h"

namespace ingot::optim {
namespace {

void visit_pieces(const Task& task, Access access, const std::function<void(const Span&)>& visit) {
  const Trainee::Member& member = task.trainee->members.front();
  for_each_piece(member.span(), member.parameter->first, task.updates.front(), access,
                 [&](const Span& span, int64_t /*offset*/) { visit(span); });
}

/// One exchange serves all tensors.
void measure_all(std::vector<Task>& tasks, const params::Store& store) {
  std::vector<Task*> measured;
  for (Task& task : tasks) {
    if (task.trainee->subject.algorithm->measure != nullptr) measured.push_back(&task);
  }
  if (measured.empty()) return;
  const parallel::Groups& groups = store.options().groups;
  const auto sums = tensors::zeros({std::ssize(measured), 2}, at::kDouble, store.options().home());
  for (int64_t index = 0; groups.in_first_replica() && index < sums.size(0); ++index) {
    const Task& task = *measured[index];
    visit_pieces(task, Access::kRead, [&](const Span& span) {
      const auto part = task.trainee->subject.algorithm->measure(span, task.updates.front());
      if (part.defined()) sums[index].add_(part);
    });
  }
  const auto totals = summed_over_shards(sums, groups);
  for (size_t index = 0; index < measured.size(); ++index) {
    measured[index]->updates.front().sums = {totals[2 * index], totals[2 * index + 1]};
  }
}

}  // namespace

void run_elementwise(std::vector<Task>& tasks, const params::Store& store) {
  measure_all(tasks, store);
  for (const Task& task : tasks) {
    visit_pieces(task, Access::kWrite, [&](const Span& span) {
      task.trainee->subject.algorithm->apply(span, task.updates.front());
    });
  }
}

}  // namespace ingot::optim
