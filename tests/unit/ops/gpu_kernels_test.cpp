// The paths of the CUDA kernels that the other op tests do not reach.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "ops/fused_op.h"
#include "ops/vetting.h"
#include "ops/views.h"

namespace ingot::test {
namespace {

TEST_P(FusedOp, RowsWiderThanABlockMatchTheirReference) {
  for (const int64_t width : {515, 4104}) {
    expect_matches_reference(cases::add_norm(9, width, true, type(), cases::NormKind::kLayer));
  }
  // The last has more heads than a block has room for.
  for (const cases::Heads& heads : {cases::Heads{11, 9, 384}, {90, 90, 6}, {1025, 1, 4}}) {
    SCOPED_TRACE(fmt::format("{} heads of {}", heads.queries, heads.size));
    expect_matches_reference(cases::shaped_heads(5, heads, /*interleaved=*/false, type()));
  }
}

TEST_P(FusedOp, AlignedSizesMatchTheirReference) {
  constexpr cases::Heads kPartlyTurning{3, 1, 56, 16, 8};
  for (const ops::OpCase& test :
       {cases::qkv_rotary(7, kPartlyTurning, type()),
        cases::shaped_heads(7, kPartlyTurning, /*interleaved=*/false, type()),
        cases::shaped_heads(7, kPartlyTurning, /*interleaved=*/true, type()),
        cases::activate(170, 512, ops::Activation::kSilu, type()), cases::dropout(7, 72, type()),
        cases::regular_experts(50, 7, type()), cases::regular_experts(0, 3, type())}) {
    expect_matches_reference(test);
  }
  expect_matches_reference(cases::sum_squares(9001, type()), tolerance(at::kFloat));
}

TEST_P(FusedOp, AnEmbeddingGradientIsRightWhereverARunOfIdsEnds) {
  for (const auto& [tokens, vocab, width] :
       {std::tuple{64, 1, 8}, {65, 1, 8}, {192, 1, 3}, {700, 4, 40}, {700, 900, 5}}) {
    SCOPED_TRACE(fmt::format("{} tokens of {}", tokens, vocab));
    expect_matches_reference(cases::embedding_gradient(tokens, vocab, width, type()));
  }
}

TEST_P(FusedOp, UpdatesTakeAnyCutOfABufferAndLeaveTheRest) {
  for (const int64_t first : {1, 8}) {
    const auto call = [=](const ops::OpSet& ops, const Tensors&, const auto& weights) -> Tensors {
      const at::Tensor& all = weights[0].value;
      const auto cut = [&](int64_t row) { return all[row].narrow(0, first, 21); };
      const ops::Adam adam{cut(2), cut(3).abs_(), 0.9, 0.99, 1};
      ops.adam({cut(0), cut(0), cut(1).clone()}, adam, {.step = 0.1, .decay = 0.03});
      ops.descend({cut(0), cut(0)}, cut(1), {.step = 0.1, .decay = 0.03});
      return {all, ops.sum_squares(cut(1))};
    };
    expect_matches_reference({call, {}, {sample_normal({4, 32}, 1)}}, tolerance(at::kFloat));
  }
}

class EmulatedGpu : public testing::Test {
 protected:
  EmulatedGpu() { ops::emulate_gpu_kernels(&table); }
  ~EmulatedGpu() override { ops::emulate_gpu_kernels(nullptr); }

  static const ops::OpSet& fused() { return ops::op_set(ops::Kernels::kFused, at::kCPU); }

  ops::KernelTable table = emulated_kernels();
};

TEST_F(EmulatedGpu, NoBitDependsOnTheOrderOfThreads) {
  for (const ops::OpCase& test :
       {cases::add_norm(21, 768, true, at::kFloat), cases::embedding(300, 5, 64),
        cases::shaped_heads(9, {6, 2, 64}, false, at::kFloat), cases::sum_squares(20'001),
        cases::head_loss(3, 1001, 0.25, {0.25, 0.1, 4}, at::kFloat),
        cases::regular_experts(9, 5, at::kFloat)}) {
    emulator::backwards = false;
    const Tensors want = test.run(ops::Kernels::kFused, at::kCPU);
    emulator::backwards = true;
    const Tensors got = test.run(ops::Kernels::kFused, at::kCPU);
    for (size_t index = 0; index < want.size(); ++index) EXPECT_TRUE(got[index].equal(want[index]));
  }
}

TEST_F(EmulatedGpu, RowsBeyond32BitIndicesAreReached) {
  constexpr int64_t kStride = (int64_t{1} << 31) + 8;
  constexpr size_t kBytes = 3 * kStride * sizeof(at::BFloat16);
  void* memory = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "no room in the address space";
  const auto far = at::from_blob(
      memory, {3, 8}, {kStride, 1}, [](void* mapped) { ::munmap(mapped, kBytes); }, at::kBFloat16);
  const auto near = sample_normal({3, 8}, 1, at::kBFloat16);
  const auto ids = tensors::indices(3, at::kCPU);
  const auto wide = near.to(at::kFloat);
  table.scatter_sorted({ops::matrix_of(wide), ids.const_data_ptr<int64_t>(),
                        ids.const_data_ptr<int64_t>(), ops::matrix_of(far)});
  EXPECT_TRUE(far.equal(near));
  EXPECT_TRUE(fused().activate(far, {}, ops::Activation::kRelu).equal(near.relu()));
}

TEST_F(EmulatedGpu, ATargetOutsideTheVocabularyMakesOnlyItsLossNan) {
  const auto targets = tensors::indices(3, at::kCPU) * 6 - 1;
  const auto loss =
      fused().head_loss(sample_normal({3, 8}, 1), {sample_normal({11, 8}, 2)}, targets, {});
  EXPECT_TRUE(loss.losses.isnan().equal(targets != 5));
}

TEST_F(EmulatedGpu, SoundKernelsPassTheQuickCheck) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    const ops::Vetted vetted = ops::vet_kernels(at::kCPU, type);
    EXPECT_THAT(vetted.faults, testing::IsEmpty());
    EXPECT_TRUE(vetted.ops == fused());
  }
}

TEST_F(EmulatedGpu, TheQuickCheckReplacesExactlyTheOpsWhoseKernelsFail) {
  table.norm_backward = [](const ops::cpu::NormBackward& args) {
    auto without_gain = args;
    without_gain.gain_grad = nullptr;
    emulated_kernels().norm_backward(without_gain);
  };
  table.descend = [](const float*, const ops::cpu::Descent&) { throw std::runtime_error("no"); };
  const ops::Vetted vetted = ops::vet_kernels(at::kCPU, at::kBFloat16);
  EXPECT_THAT(vetted.faults,
              testing::ElementsAre(testing::StartsWith("add_norm (off by "), "descend (no)"));
  ops::OpSet want = fused();
  want.add_norm.function = ops::add_norm_portable;
  want.descend.function = ops::descend_reference;
  EXPECT_TRUE(vetted.ops == want);
}

TEST(Emulator, RefusesABarrierThatNotAllThreadsReach) {
  const auto first_warp_waits = [] {
    if (emulator::thread.x < 32) emulator::barrier();
  };
  EXPECT_THROW(emulator::run(1, 64, first_warp_waits), std::logic_error);
  EXPECT_NO_THROW(emulator::run(1, 32, first_warp_waits));
}

TEST(QuickCheck, PassesOnACudaDevice) {
  if (const auto problem = ops::gpu_problem()) GTEST_SKIP() << problem->cause;
  if (!ops::has_native_bf16(ops::kGpu)) GTEST_SKIP() << "the kernels are built for later GPUs";
  for (const auto precision : {ops::Precision::kTf32, ops::Precision::kBf16Mixed}) {
    ops::RuntimeConfig{.precision = precision}.start();
    EXPECT_TRUE(ops::gpu_ops_are_fused());
  }
}

}  // namespace
}  // namespace ingot::test
