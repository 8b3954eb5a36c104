#include "ops/tally.h"

#include "ops/fused_op.h"
#include "ops/gemm.h"
#include "ops/spread.h"

namespace ingot::test {
namespace {

TEST(Tally, GivesProductsARowOfTheirOwnUnlessThreadsRunThemSideBySide) {
  const int threads = at::get_num_threads();
  at::set_num_threads(2);
  const auto a = sample_normal({4, 8}, 1);
  const ops::Tally tally(at::kCPU);
  {
    const Activity op("alone");
    ops::gemm(a, a.t());
    ops::count_passes(a, at::Tensor(), a);
  }
  {
    const Activity op("spread");
    ops::spread(std::vector<double>(6, 1), at::kCPU, [&](size_t) { ops::gemm(a, a.t()); });
  }
  at::set_num_threads(threads);
  EXPECT_EQ(tally.rows().at("alone products").work.flops, 2 * 4 * 8 * 4);
  EXPECT_EQ(tally.rows().at("alone").work.flops, 0);
  EXPECT_EQ(tally.rows().at("alone").work.bytes, 2 * 4 * 8 * 4);
  EXPECT_EQ(tally.rows().at("spread").work.flops, 6 * 2 * 4 * 8 * 4);
  EXPECT_FALSE(tally.rows().contains("spread products"));
}

}  // namespace
}  // namespace ingot::test
