#include "params/fresh.h"

#include <cmath>
#include <numbers>

namespace ingot::params {

float normal_within(const Random& random, uint64_t index, double cutoff) {
  float value = random.normal(index);
  for (uint64_t attempt = 1; cutoff > 0 && std::abs(value) > cutoff; ++attempt) {
    value = random.fork(attempt).normal(index);
  }
  return value;
}

float fresh_value(const ParameterSpec& spec, const Random& random, uint64_t index) {
  const double standard = spec.uniform ? std::numbers::sqrt3 * (2 * random.uniform(index) - 1)
                                       : normal_within(random, index, spec.cutoff);
  return static_cast<float>(spec.mean + spec.deviation * standard);
}

}  // namespace ingot::params
