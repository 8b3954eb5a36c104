#include "ops/cpu/noise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/noise.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "ops/cpu/random-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

void round_all(const float* from, void* to, int64_t size, uint32_t key) {
  parallel_ranges(size, 1, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = begin + offset;
      const Vec value = load(from + at, count);
      const Words noise =
          hn::ShiftRight<16>(scramble(hn::Iota(kWords, key + static_cast<uint32_t>(at))));
      const Words cut = (hn::BitCast(kWords, value) + noise) & hn::Set(kWords, 0xffff'0000);
      store(hn::IfThenElse(hn::IsNaN(value), value, hn::BitCast(kFloats, cut)),
            static_cast<Bf16*>(to) + at, count);
    });
  });
}

void drop_all(const Matrix& from, const Matrix& to, int64_t length, int64_t first_token,
              const Dropping& dropping) {
  for_rows(from, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const int64_t place = first_token + row;
    const Words token =
        scramble(scramble(word(dropping.seeds[place / length])) ^ word(place % length));
    for_vectors(from.columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vec factor =
          dropout_factor(dropping, token ^ hn::Iota(kWords, dropping.first_column + at));
      store(load(from.row<T>(row) + at, count) * factor, to.row<T>(row) + at, count);
    });
  });
}

void shorten_all(float* values, int64_t size) {
  parallel_ranges(size, 1, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
      float* at = values + begin + offset;
      store(hn::PromoteTo(kFloats, hn::DemoteTo(kBf16s, load(at, count))), at, count);
    });
  });
}

void draw_all(float* to, int64_t size, uint64_t key) {
  const auto uniform = [](uint64_t first) HWY_ATTR {
    const Words bits = scramble(hn::Iota(kWords, static_cast<uint32_t>(first)));
    const auto whole = hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(bits));
    return (hn::ConvertTo(kFloats, whole) + splat(1)) * splat(0x1p-24F);
  };
  parallel_ranges(size, 1, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = begin + offset;
      const Vec radius = hn::Sqrt(hn::Abs(splat(2) * hn::Log(kFloats, uniform(key + at))));
      const Vec turn = uniform((key >> 32) + at) * splat(std::numbers::pi_v<float>);
      store(radius * hn::Cos(kFloats, turn), to + at, count);
    });
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(round_all);
HWY_EXPORT(draw_all);
HWY_EXPORT(shorten_all);
HWY_EXPORT(drop_all);

void drop(const Matrix& from, const Matrix& to, int64_t length, int64_t first_token,
          const Dropping& dropping) {
  HWY_DYNAMIC_DISPATCH(drop_all)(from, to, length, first_token, dropping);
}

void round_in_place(float* values, int64_t size) {
  HWY_DYNAMIC_DISPATCH(shorten_all)(values, size);
}

void fill_normal(float* to, int64_t size, uint64_t key) {
  HWY_DYNAMIC_DISPATCH(draw_all)(to, size, key);
}

void round_stochastically(const float* from, void* to, int64_t size, uint32_t key) {
  HWY_DYNAMIC_DISPATCH(round_all)(from, to, size, key);
}

}  // namespace ingot::ops::cpu
#endif
