#include "report/series.h"

#include <cmath>

namespace ingot::report {

void Series::Bucket::join(const Bucket& later) {
  count += later.count;
  const double share = static_cast<double>(later.count) / static_cast<double>(count);
  mean_step = std::lerp(mean_step, later.mean_step, share);
  mean = std::lerp(mean, later.mean, share);
  if (later.low.value < low.value) low = later.low;
  if (later.high.value >= high.value) high = later.high;
}

void Series::add(Point point) {
  last_ = point;
  const Bucket alone{1, static_cast<double>(point.step), point.value, point, point};
  if (!buckets_.empty() && buckets_.back().count < width_) {
    buckets_.back().join(alone);
    return;
  }
  if (buckets_.size() == most_buckets_) {
    for (size_t pair = 0; pair < most_buckets_ / 2; ++pair) {
      buckets_[pair] = buckets_[2 * pair];
      buckets_[pair].join(buckets_[2 * pair + 1]);
    }
    buckets_.resize(most_buckets_ / 2);
    width_ *= 2;
  }
  buckets_.push_back(alone);
}

}  // namespace ingot::report
