#pragma once

#include <array>
#include <cstdint>

namespace ingot::ops::cpu {

/// Of the hash behind `ops::scramble`. The factors are below 2^31, so that int64 can hold products.
inline constexpr std::array<uint32_t, 2> kScrambleFactors{0x21f0'aaad, 0x735a'2d97};
inline constexpr int kScrambleShift = 15;

/// Writes `size` bf16 values. Element i is rounded by the hash of `key + i`.
void round_stochastically(const float* from, void* to, int64_t size, uint32_t key);

/// Replaces each value by the nearest that bf16 has.
void round_in_place(float* values, int64_t size);

void fill_normal(float* to, int64_t size, uint64_t key);

}  // namespace ingot::ops::cpu
