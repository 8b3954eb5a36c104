#include <fmt/format.h>

#include "ops/cpu/onednn.h"
#include "ops/cpu/packed_gemm.h"
#include "ops/fused_op.h"
#include "ops/gemm.h"

namespace ingot::test {
namespace {

ops::cpu::Strided fp32_view(const at::Tensor& x) {
  return {x.data_ptr(), ops::cpu::Type::kFp32, x.size(0), x.size(1), x.stride(0), x.stride(1)};
}

/// The same values in rows with gaps, and in columns with gaps.
Tensors in_both_layouts(const at::Tensor& x) {
  const auto among_nans = [](const at::Tensor& y) {
    return at::constant_pad_nd(y, {3, 2}, std::nan("")).narrow(1, 3, y.size(1));
  };
  return {among_nans(x), among_nans(x.t().contiguous()).t()};
}

/// `multiply(out, a, b, accumulate)` must ignore what `out` held, and write nothing around it.
template <class Multiply>
void expect_right_in_every_layout(const at::Tensor& a, const at::Tensor& b, at::ScalarType out_type,
                                  const Multiply& multiply) {
  const auto want = 2 * a.to(at::kDouble).mm(b.to(at::kDouble));
  for (const auto& left : in_both_layouts(a)) {
    for (const auto& right : in_both_layouts(b)) {
      const auto room = a.new_full({a.size(0) + 1, b.size(1) + 7}, std::nan(""), out_type);
      const auto out = room.narrow(0, 0, a.size(0)).narrow(1, 5, b.size(1));
      for (const bool accumulate : {false, true}) multiply(out, left, right, accumulate);
      EXPECT_TRUE(close(out, want, tolerance(out_type)));
      EXPECT_EQ(room.isnan().sum().item<int64_t>(), room.numel() - out.numel());
    }
  }
}

TEST_P(FusedOp, PackedProductsAreRightHoweverTheyAreCut) {
  if (type() != at::kFloat || std::ranges::count(ops::cpu::instruction_sets(), form()) == 0)
    GTEST_SKIP() << "it is a CPU kernel for fp32";
  // One element; ragged tiles; several blocks of rows, of columns and of depth; a depth to share.
  for (const auto& [rows, depth, columns] :
       {std::tuple{1, 1, 1}, {7, 5, 19}, {104, 33, 64}, {13, 401, 330}, {26, 3000, 35}}) {
    for (const int threads : {1, 3, 64}) {
      SCOPED_TRACE(fmt::format("{} x {} x {} on {} threads", rows, depth, columns, threads));
      const auto a = sample_normal({rows, depth}, 1);
      const auto b = sample_normal({depth, columns}, 2);
      at::set_num_threads(1);
      expect_right_in_every_layout(
          a, b, at::kFloat, [&](const auto& out, const auto& left, const auto& right, bool adds) {
            at::set_num_threads(threads);
            ops::cpu::packed_gemm(fp32_view(out), fp32_view(left), fp32_view(right), adds);
            at::set_num_threads(1);
          });
    }
  }
}

TEST_P(FusedOp, AProductOfOneRowIsRight) {
  at::set_num_threads(3);
  for (const auto& [depth, columns] : {std::pair{1, 1}, {3, 13000}, {67, 2}, {259, 515}}) {
    for (const auto out_type : {type(), at::kFloat}) {
      SCOPED_TRACE(fmt::format("{} x {}", depth, columns));
      expect_right_in_every_layout(
          sample({1, depth}, 1, type()), sample({depth, columns}, 2, type()), out_type,
          [](const auto& out, const auto& left, const auto& right, bool adds) {
            (adds ? ops::gemm_add : ops::gemm_into)(out, left, right);
          });
    }
  }
}

TEST_P(FusedOp, ProductsAddIntoFp32WithoutRounding) {
  const auto a = sample({300, 17}, 1, type());
  const auto b = sample({300, 23}, 2, type());
  const auto sum = sample({17, 23}, 3, at::kFloat);
  const auto want = sum + a.to(at::kDouble).t().mm(b.to(at::kDouble));
  ops::gemm_add(sum, a.t(), b);
  EXPECT_TRUE(close(sum, want, tolerance(at::kFloat)));
}

TEST_P(FusedOp, AProductIgnoresWhatItsOutputHeld) {
  const auto a = sample({16, 24}, 1, type());
  for (const auto out_type : {type(), at::kFloat}) {
    const auto out = a.new_full({16, 16}, std::numeric_limits<float>::quiet_NaN(), out_type);
    ops::gemm_into(out, a, a.t());
    EXPECT_TRUE(close(out, a.to(at::kDouble).mm(a.t().to(at::kDouble)), tolerance(out_type)));
  }
}

TEST(Tf32, RoundsTheProductsOfACudaDeviceOnlyWhenAsked) {
  if (const auto problem = ops::gpu_problem()) GTEST_SKIP() << problem->cause;
  if (!ops::has_native_bf16(ops::kGpu)) GTEST_SKIP() << "the GPU is older than TF32";
  const auto a = sample_normal({512, 512}, 1).to(ops::kGpu);
  const auto want = a.to(at::kDouble).mm(a.to(at::kDouble));
  ops::RuntimeConfig{.precision = ops::Precision::kTf32}.start();
  EXPECT_TRUE(close(ops::gemm(a, a), want, 2e-3));
  EXPECT_FALSE(close(ops::gemm(a, a), want, tolerance(at::kFloat)));
  ops::RuntimeConfig{.precision = ops::Precision::kFp32}.start();
  EXPECT_TRUE(close(ops::gemm(a, a), want, tolerance(at::kFloat)));
}

TEST(OneDnn, MultipliesFp32InEveryLayoutAlsoWhereItIsNotTheDefault) {
  for (const auto& a : {sample_normal({70, 33}, 1), sample_normal({33, 70}, 1).t()}) {
    for (const auto& b : {sample_normal({33, 9}, 2), sample_normal({9, 33}, 2).t()}) {
      const auto out = sample_normal({70, 9}, 3);
      for (const int times : {1, 2}) {
        if (!ops::cpu::onednn_gemm(fp32_view(out), fp32_view(a), fp32_view(b),
                                   /*accumulate=*/times == 2)) {
          GTEST_SKIP() << "built without oneDNN";
        }
        EXPECT_TRUE(
            close(out, a.to(at::kDouble).mm(b.to(at::kDouble)) * times, tolerance(at::kFloat)));
      }
    }
  }
}

TEST(Gemm, WideProductsAreRightInEveryLayout) {
  for (const auto& a :
       {sample_normal({17, 300}, 1).narrow(1, 3, 259), sample_normal({259, 17}, 1).t()}) {
    for (const auto& b : {sample_normal({259, 515}, 2), sample_normal({515, 259}, 2).t(),
                          sample_normal({259, 515, 2}, 2).select(2, 1)}) {
      const auto out =
          a.new_full({17, 600}, std::numeric_limits<float>::quiet_NaN()).narrow(1, 5, 515);
      ops::gemm_into(out, a, b);
      ops::gemm_add(out, a, b);
      EXPECT_TRUE(close(out, 2 * a.to(at::kDouble).mm(b.to(at::kDouble)), tolerance(at::kFloat)));
    }
  }
}

}  // namespace
}  // namespace ingot::test
