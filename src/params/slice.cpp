#include "params/slice.h"

#include <algorithm>

namespace ingot::params {
namespace {

/// Calls `visit(its values, the same elements of `window`)` for a few blocks that cover what the
/// slice has within `window`, which is flat and starts at the tensor's index `start`.
template <class Visit>
void for_each_block(const Slice& slice, const at::Tensor& window, int64_t start,
                    const Visit& visit) {
  const Selection& selection = slice.selection;
  const Range numbers = selection.numbers_in({start, window.numel()}).within(slice.numbers());
  const int64_t width = selection.width();
  // A run of `some` stands for those in the next periods too.
  const auto repeated = [&](Range some, int64_t periods) {
    selection.for_each_run(some, [&](int64_t number, Range run) {
      const auto block = [&](const at::Tensor& flat, int64_t first, int64_t stride) {
        return flat.as_strided({periods, run.size}, {stride, 1}, flat.storage_offset() + first);
      };
      visit(block(slice.values, number - slice.first, width),
            block(window, run.first - start, selection.period));
    });
  };
  const int64_t periods = selection.is_all() ? 0 : numbers.size / width;
  if (periods > 0) repeated({numbers.first, width}, periods);
  repeated({numbers.first + periods * width, numbers.size - periods * width}, 1);
}

}  // namespace

void Slice::copy_to(const at::Tensor& window, int64_t start) const {
  for_each_block(*this, window, start,
                 [](const at::Tensor& own, const at::Tensor& theirs) { theirs.copy_(own); });
}

void Slice::copy_from(const at::Tensor& window, int64_t start) const {
  for_each_block(*this, window, start,
                 [](const at::Tensor& own, const at::Tensor& theirs) { own.copy_(theirs); });
}

void Slice::fill(const std::function<void(int64_t, const at::Tensor&)>& read) const {
  constexpr int64_t kWindow = int64_t{1} << 20;
  const Range all = selection.span_of(numbers());
  for (int64_t start = all.first; start < all.end(); start += kWindow) {
    const Range some = selection.numbers_in(all.within({start, kWindow}));
    const Range span = selection.span_of(some);
    if (span.size > some.size) {
      const auto window = values.new_empty({span.size});
      read(span.first, window);
      copy_from(window, span.first);
    } else if (some.size > 0) {
      read(span.first, values.narrow(0, some.first - first, some.size));
    }
  }
}

at::Tensor take(const Selection& selection, const at::Tensor& whole) {
  if (selection.is_all()) return whole;
  const Slice all{.first = 0,
                  .values = whole.new_empty({selection.count_before(whole.numel())}),
                  .selection = selection};
  all.copy_from(whole, 0);
  return all.values;
}

void put(const Selection& selection, const at::Tensor& selected, const at::Tensor& whole) {
  if (!selected.is_alias_of(whole))
    Slice{.first = 0, .values = selected, .selection = selection}.copy_to(whole, 0);
}

}  // namespace ingot::params
