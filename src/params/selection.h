#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace ingot::params {

/// Neighbouring elements.
struct Range {
  int64_t first = 0;
  int64_t size = 0;

  int64_t end() const { return first + size; }
  /// What it shares with `other`, which may be nothing.
  Range within(Range other) const;
  bool operator==(const Range&) const = default;
};

/// Some elements of a tensor: those whose row-major index, modulo `period`, lies in `ranges`. They
/// keep their order, and are numbered from 0. By default it is all of them.
struct Selection {
  int64_t period = 1;
  std::vector<Range> ranges{{0, 1}};  // ascending

  /// The elements of one period.
  int64_t width() const;
  bool is_all() const { return width() == period; }
  /// How many lie before this index of the tensor.
  int64_t count_before(int64_t index) const;
  /// The numbers of those in a range of the tensor.
  Range numbers_in(Range indices) const;
  /// From the first to the last index of those with these numbers.
  Range span_of(Range numbers) const;

  /// Calls `visit(its first number, its indices in the tensor)` for each run of neighbours among
  /// those with these numbers.
  void for_each_run(Range numbers, const std::function<void(int64_t, Range)>& visit) const;

  bool operator==(const Selection&) const = default;
};

}  // namespace ingot::params
