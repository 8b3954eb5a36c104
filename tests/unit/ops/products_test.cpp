#include <fmt/format.h>

#include <set>

#include "ops/cpu/onednn.h"
#include "ops/cpu/packed_gemm.h"
#include "ops/fused_op.h"
#include "ops/gemm.h"
#include "ops/views.h"

namespace ingot::test {
namespace {

ops::cpu::Strided view_of(const at::Tensor& x) {
  return {x.data_ptr(), ops::type_of(x), x.size(0), x.size(1), x.stride(0), x.stride(1)};
}

/// The same values in rows with gaps, and in columns with gaps.
Tensors in_both_layouts(const at::Tensor& x, int64_t margin) {
  const auto among_nans = [&](const at::Tensor& y) {
    return at::constant_pad_nd(y, {margin, 2}, std::nan("")).narrow(1, margin, y.size(1));
  };
  return {among_nans(x), among_nans(x.t().contiguous()).t()};
}

/// `multiply(out, a, b, accumulate)` must ignore what `out` held, and write nothing around it.
template <class Multiply>
void expect_right_in_every_layout(const at::Tensor& a, const at::Tensor& b, at::ScalarType out_type,
                                  const Multiply& multiply, int64_t margin = 3) {
  const auto want = 2 * a.to(at::kDouble).mm(b.to(at::kDouble));
  for (const auto& left : in_both_layouts(a, margin)) {
    for (const auto& right : in_both_layouts(b, margin)) {
      const auto room = a.new_full({a.size(0) + 1, b.size(1) + 7}, std::nan(""), out_type);
      const auto out = room.narrow(0, 0, a.size(0)).narrow(1, 5, b.size(1));
      for (const bool accumulate : {false, true}) multiply(out, left, right, accumulate);
      EXPECT_TRUE(close(out, want, tolerance(out_type)));
      EXPECT_EQ(room.isnan().sum().item<int64_t>(), room.numel() - out.numel());
    }
  }
}

TEST_P(FusedOp, PackedProductsAreRightHoweverTheyAreCut) {
  const bool in_pairs = type() == at::kBFloat16;
  if (in_pairs ? form() != "AVX3_ZEN4" : !std::ranges::count(ops::cpu::instruction_sets(), form()))
    GTEST_SKIP() << "it is a CPU kernel, which takes bf16 only with AMD's AVX-512";
  // One element; ragged tiles; several blocks of rows, of columns and of depth; a depth to share.
  for (const auto& [rows, words, columns] :
       {std::tuple{1, 1, 1}, {7, 5, 19}, {104, 33, 64}, {13, 401, 650}, {26, 3000, 35}}) {
    const int depth = in_pairs ? 2 * words : words;
    for (const int threads : {1, 3, 64}) {
      SCOPED_TRACE(fmt::format("{} x {} x {} on {} threads", rows, depth, columns, threads));
      const auto multiply = [&](const auto& out, const auto& left, const auto& right, bool adds) {
        at::set_num_threads(threads);
        EXPECT_TRUE(ops::cpu::packed_gemm(view_of(out), view_of(left), view_of(right), adds));
        at::set_num_threads(1);
      };
      at::set_num_threads(1);
      for (const auto out_type : std::set{type(), at::kFloat}) {
        expect_right_in_every_layout(sample({rows, depth}, 1, type()),
                                     sample({depth, columns}, 2, type()), out_type, multiply,
                                     /*margin=*/in_pairs ? 2 : 3);
      }
    }
  }
}

TEST_P(FusedOp, ProductsAreRightAtOddDepthsAndAddresses) {
  for (const auto& [depth, margin] : {std::pair{33, 2}, {34, 3}, {34, 4}}) {
    SCOPED_TRACE(fmt::format("a depth of {} after {}", depth, margin));
    expect_right_in_every_layout(
        sample({9, depth}, 1, type()), sample({depth, 21}, 2, type()), at::kFloat,
        [](const auto& out, const auto& left, const auto& right, bool adds) {
          (adds ? ops::gemm_add : ops::gemm_into)(out, left, right);
        },
        margin);
  }
}

TEST_P(FusedOp, ADeepProductIsRoundedOnce) {
  if (!device().is_cpu()) GTEST_SKIP() << "cuBLAS may add its parts in bf16";
  // Its first and last terms cancel, and rounding on the way would lose the others.
  const auto a = tensors::zeros({8, 4096}, type(), device()).fill_(1);
  const auto b = tensors::zeros({4096, 64}, type(), device());
  b.narrow(0, 1, 3).fill_(1);
  b[0].fill_(4096);
  b[-1].fill_(-4096);
  for (const int threads : {1, 3}) {
    at::set_num_threads(threads);
    EXPECT_TRUE(ops::gemm(a, b).eq(3).all().item<bool>());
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
        if (!ops::cpu::onednn_gemm(view_of(out), view_of(a), view_of(b),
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
