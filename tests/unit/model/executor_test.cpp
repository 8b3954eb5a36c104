#include "model/executor.h"

#include "ops/linear.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

using model::Signals;

constexpr int kIterations = 3;

params::UnitSpec square(const char* name) {
  return {{.name = name, .shape = {6, 6}, .deviation = 0.3}};
}

/// A recurrent model. Every iteration uses the same weight, and reads the first segment's output.
struct Recurrent {
  params::Store store{{square("prelude"), square("core")}, {at::kCPU, at::kFloat}};
  params::Weight prelude;
  params::Weight core;
  int core_runs = 0;
  double objective = 0;

  explicit Recurrent(bool recompute) {
    store.initialize(0);
    store.train_all_but({});
    prelude = store.master({"prelude"});
    core = store.master({"core"});
    const auto embed = [&](const Signals&) -> Signals {
      const auto embedded = ops::linear(sample_normal({4, 6}, 3), {prelude});
      return {{"anchor", embedded}, {"state", embedded.cos()}};
    };
    const auto iterate = [&](const Signals& in) -> Signals {
      ++core_runs;
      return {{"state", ops::linear(in.at("state") * in.at("anchor"), {core}).tanh()}};
    };
    std::vector<model::Segment> segments{{.run = embed, .units = {0}}};
    segments.resize(1 + kIterations, {"core", {"state", "anchor"}, iterate, recompute, {1}});
    segments.push_back({"sum", {"state"}, [](const Signals& in) -> Signals {
                          return {{"loss", in.at("state").sum()}};
                        }});
    objective = model::run_forward_backward(segments, store, "loss", /*last_pass=*/true)
                    .at("loss")
                    .item<double>();
  }
};

TEST(Executor, SumsTheGradientsOfSideInputsAndRepeatedWeights) {
  const Recurrent got(/*recompute=*/false);
  const auto prelude = got.prelude.value.to(at::kDouble).requires_grad_();
  const auto core = got.core.value.to(at::kDouble).requires_grad_();
  const auto anchor = sample_normal({4, 6}, 3).to(at::kDouble).mm(prelude.t());
  auto state = anchor.cos();
  for (int iteration = 0; iteration < kIterations; ++iteration)
    state = (state * anchor).mm(core.t()).tanh();
  state.sum().backward();
  EXPECT_NEAR(got.objective, state.sum().item<double>(), 1e-5);
  EXPECT_TRUE(close(got.prelude.grad, prelude.grad(), tolerance(at::kFloat)));
  EXPECT_TRUE(close(got.core.grad, core.grad(), tolerance(at::kFloat)));
}

TEST(Executor, RecomputationRunsTwiceAndChangesNoBit) {
  const Recurrent kept(/*recompute=*/false);
  const Recurrent again(/*recompute=*/true);
  EXPECT_EQ(kept.core_runs, kIterations);
  EXPECT_EQ(again.core_runs, 2 * kIterations);
  EXPECT_TRUE(kept.prelude.grad.equal(again.prelude.grad));
  EXPECT_TRUE(kept.core.grad.equal(again.core.grad));
}

}  // namespace
}  // namespace ingot::test
