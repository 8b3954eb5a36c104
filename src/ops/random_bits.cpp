#include "ops/random_bits.h"

#include <ATen/TensorOperators.h>

#include "ops/cpu/noise.h"

namespace ingot::ops {

at::Tensor scramble(at::Tensor x) {
  constexpr int64_t kLow = 0xffff'ffff;
  x = x & kLow;
  for (const int64_t factor : cpu::kScrambleFactors) {
    x = ((x ^ x.bitwise_right_shift(cpu::kScrambleShift)) * factor) & kLow;
  }
  return x ^ x.bitwise_right_shift(cpu::kScrambleShift);
}

}  // namespace ingot::ops
