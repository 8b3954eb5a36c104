#include "params/selection.h"

#include <algorithm>

namespace ingot::params {

Range Range::within(Range other) const {
  const int64_t start = std::max(first, other.first);
  return {start, std::max<int64_t>(std::min(end(), other.end()) - start, 0)};
}

int64_t Selection::width() const {
  int64_t width = 0;
  for (const Range range : ranges) width += range.size;
  return width;
}

int64_t Selection::count_before(int64_t index) const {
  int64_t count = index / period * width();
  for (const Range range : ranges) count += range.within({0, index % period}).size;
  return count;
}

Range Selection::numbers_in(Range indices) const {
  const int64_t first = count_before(indices.first);
  return {first, count_before(indices.end()) - first};
}

Range Selection::span_of(Range numbers) const {
  Range span;
  if (numbers.size == 0) return span;
  for_each_run({numbers.first, 1}, [&](int64_t /*number*/, Range run) { span = run; });
  for_each_run({numbers.end() - 1, 1},
               [&](int64_t /*number*/, Range run) { span.size = run.end() - span.first; });
  return span;
}

void Selection::for_each_run(Range numbers,
                             const std::function<void(int64_t, Range)>& visit) const {
  if (numbers.size == 0) return;
  if (is_all()) {
    visit(numbers.first, numbers);
    return;
  }
  const int64_t each = width();
  for (int64_t repeat = numbers.first / each; repeat * each < numbers.end(); ++repeat) {
    int64_t number = repeat * each;
    for (const Range range : ranges) {
      const Range run = numbers.within({number, range.size});
      if (run.size > 0)
        visit(run.first, {repeat * period + range.first + run.first - number, run.size});
      number += range.size;
    }
  }
}

}  // namespace ingot::params
