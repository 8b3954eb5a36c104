#pragma once

#include <array>
#include <cstdint>

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// Of the hash behind `ops::scramble`. The factors are below 2^31, so that int64 can hold products.
inline constexpr std::array<uint32_t, 2> kScrambleFactors{0x21f0'aaad, 0x735a'2d97};
inline constexpr int kScrambleShift = 15;

/// Writes `size` bf16 values. Element i is rounded by the hash of `key + i`.
void round_stochastically(const float* from, void* to, int64_t size, uint32_t key);

/// Replaces each value by the nearest that bf16 has.
void round_in_place(float* values, int64_t size);

void fill_normal(float* to, int64_t size, uint64_t key);

/// Dropout, as ops/dropout.h defines it.
struct Dropping {
  const int64_t* seeds = nullptr;  // [B]; null is off
  uint32_t threshold = 0;          // hashes below it are dropped
  float gain = 1;                  // of what is kept
  int64_t first_column = 0;
};

/// Of the tokens from `first_token` on, among B rows of `length`.
void drop(const Matrix& from, const Matrix& to, int64_t length, int64_t first_token,
          const Dropping& dropping);

}  // namespace ingot::ops::cpu
