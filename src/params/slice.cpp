#include "params/slice.h"

#include <ATen/ops/cat.h>

namespace ingot::params {

void Slice::for_each_run(const std::function<void(Range, const at::Tensor&)>& visit) const {
  selection.for_each_run(numbers(), [&](int64_t number, Range indices) {
    visit(indices, values.narrow(0, number - first, indices.size));
  });
}

at::Tensor take(const Selection& selection, const at::Tensor& whole) {
  if (selection.is_all()) return whole;
  std::vector<at::Tensor> columns;
  columns.reserve(selection.ranges.size());
  for (const Range range : selection.ranges) {
    columns.push_back(whole.view({-1, selection.period}).narrow(1, range.first, range.size));
  }
  return at::cat(columns, 1).view(-1);
}

void put(const Selection& selection, const at::Tensor& selected, const at::Tensor& whole) {
  if (selection.is_all()) {
    if (selected.const_data_ptr() != whole.const_data_ptr()) whole.copy_(selected);
    return;
  }
  const auto rows = selected.view({-1, selection.width()});
  int64_t column = 0;
  for (const Range range : selection.ranges) {
    whole.view({-1, selection.period})
        .narrow(1, range.first, range.size)
        .copy_(rows.narrow(1, column, range.size));
    column += range.size;
  }
}

}  // namespace ingot::params
