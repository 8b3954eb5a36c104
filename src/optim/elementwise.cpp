#include <ATen/TensorOperators.h>

#include "optim/norms.h"
#include "optim/task.h"
#include "optim/widening.h"
#include "params/tensors.h"

namespace ingot::optim {
namespace {

/// Reading visits only the elements that this rank counts.
void visit_pieces(const Task& task, Access access, const std::function<void(const Span&)>& visit) {
  const Trainee::Member& member = task.trainee->members.front();
  const params::Parameter& parameter = *member.parameter;
  Span span = member.span();
  if (access == Access::kRead) {
    auto& [master, compute, grad] = span.buffers;
    for (at::Tensor* values : {&master, &compute, &grad}) *values = parameter.counted_part(*values);
    for (auto& [name, values] : span.state) values = parameter.counted_part(values);
  }
  for_each_piece(span, parameter.first_index(), task.updates.front(), access,
                 [&](const Span& piece, int64_t /*offset*/) { visit(piece); });
}

/// One exchange serves all tensors.
void measure_all(std::vector<Task>& tasks, const params::Store& store) {
  std::vector<Task*> measured;
  for (Task& task : tasks) {
    if (task.trainee->subject.algorithm->measure != nullptr) measured.push_back(&task);
  }
  if (measured.empty()) return;
  const auto sums = tensors::zeros({std::ssize(measured), 2}, at::kDouble, store.options().home());
  for (int64_t index = 0; index < sums.size(0); ++index) {
    const Task& task = *measured[index];
    visit_pieces(task, Access::kRead, [&](const Span& span) {
      const auto part = task.trainee->subject.algorithm->measure(span, task.updates.front());
      if (part.defined()) sums[index].add_(part);
    });
  }
  const auto totals = summed_over(sums, *store.options().groups.all);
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
