#pragma once

#include <cstdint>
#include <vector>

namespace ingot::report {

/// One metric over a run, in bounded memory. Its points fall into buckets of equal count, and
/// neighbours are joined whenever there are too many. A bucket keeps its extremes, so no spike is
/// lost. The result does not depend on when it is looked at.
class Series {
 public:
  struct Point {
    int64_t step;
    double value;
  };

  struct Bucket {
    int64_t count;
    double mean_step;
    double mean;
    Point low;   // the first of equals
    Point high;  // the last of equals

    void join(const Bucket& later);
  };

  /// `most_buckets` is even.
  explicit Series(size_t most_buckets) : most_buckets_(most_buckets) {}

  void add(Point point);

  const std::vector<Bucket>& buckets() const { return buckets_; }
  /// The points in each bucket but the last, which may have fewer.
  int64_t width() const { return width_; }
  Point last() const { return last_; }

 private:
  size_t most_buckets_;
  std::vector<Bucket> buckets_;
  int64_t width_ = 1;
  Point last_{};
};

}  // namespace ingot::report
