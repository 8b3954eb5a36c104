// What must hold for each optimizer under each wrapper.
#include "optim/trained.h"

namespace ingot::test {
namespace {

/// Odd shapes: a single number, a row, a column, three axes, and more than a block.
const params::UnitSpec kOddShapes{
    {.name = "table", .shape = {33, 5}, .role = params::Role::kEmbedding, .deviation = 1},
    {.name = "q", .shape = {7, 5}, .deviation = 1, .stack = "qk"},
    {.name = "k", .shape = {3, 5}, .deviation = 1, .stack = "qk"},
    {.name = "row", .shape = {1, 9}, .deviation = 1},
    {.name = "column", .shape = {9, 1}, .deviation = 1},
    {.name = "cell", .shape = {1, 1}, .mean = 1},
    {.name = "cube", .shape = {2, 3, 5}, .deviation = 1},
    {.name = "gain", .shape = {17}, .role = params::Role::kVector, .deviation = 1},
    {.name = "single", .shape = {1}, .role = params::Role::kVector, .mean = 1},
};

const std::vector<std::string> kOptimizers{
    "name=adamw",
    "name=adamw; nesterov=true",
    "name=ellis",
    ("name=ellis; atan=false; eps_in_sqrt=true; beta2_poly=3; nesterov=true; "
     "update_norm_floor=0.5; "
     "lr=0.2"),
    "name=muon; lr=0.3; adamw.lr=0.1",
    ("name=muon; lr=0.3; adamw.lr=0.1; orthogonalize=polar_express; normuon_beta=0.9; stack=true; "
     "momentum_warmup=5"),
    ("name=shampoo; lr=0.05; shampoo={block_size: 4, merge_dims: 0, roots_every: 3, beta: 0.9, "
     "graft_beta: 0.9}"),
    ("name=caspr; nesterov=true; shampoo={block_size: 8, merge_dims: 12, roots_every: 3, graft: "
     "sgd, root: 4}"),
    "name=kron; kron={flat_steps: 2, prob_decay: 0.2, min_prob: 0.3}",
    "name=kron; kron={memory_save: one_diag, fit_momentum: false, dtype: bf16}",
};

struct Wrapper {
  std::string keys;
  at::ScalarType type = at::kFloat;
  ops::Kernels kernels = ops::Kernels::kAuto;
};

const std::vector<Wrapper> kWrappers{
    {""},
    {"schedule_free=true"},
    {"normalize_grad=true; cautious=true; offload=true"},
    {"momentum_dtype=bf16; betas=[0.8, 0.9]", at::kFloat, ops::Kernels::kPortable},
    {"rounding=kahan", at::kBFloat16},
};

/// Of half the squared distance to 0, with some noise.
Trained::Gradient towards_zero(int64_t step) {
  return [=](const params::ParameterSpec& spec, const at::Tensor& weight) {
    return weight + sample_normal(spec.shape, step) * 0.1;
  };
}

class EveryOptimizer : public testing::TestWithParam<std::tuple<size_t, size_t>> {
 protected:
  static std::string keys() {
    return "lr=0.1; " + kOptimizers[std::get<0>(GetParam())] + "; " +
           kWrappers[std::get<1>(GetParam())].keys;
  }
  static Trained fresh() {
    const Wrapper& wrapper = kWrappers[std::get<1>(GetParam())];
    return {kOddShapes, keys(), wrapper.type, wrapper.kernels};
  }
  static void take_steps(Trained& trained, int64_t count) {
    for (int64_t done = 0; done < count; ++done) trained.step(towards_zero(trained.steps));
  }
};

TEST_P(EveryOptimizer, LearnsEachTensor) {
  const Trained untouched = fresh();
  Trained trained = fresh();
  take_steps(trained, 30);
  trained.optimizer.with_final_weights([&] {
    for (const auto& spec : kOddShapes) {
      EXPECT_LT(trained.weight(spec.name).norm().item<double>(),
                0.9 * untouched.weight(spec.name).norm().item<double>())
          << spec.name << " under " << keys();
    }
  });
}

TEST_P(EveryOptimizer, ResumesToTheBitAndIsNotDisturbedByValidation) {
  Trained unbroken = fresh();
  take_steps(unbroken, 5);
  const Scratch scratch;
  write_tensors(scratch.path() / "state", params::stored_form(unbroken.optimizer.state_to_save()));
  Trained resumed = fresh();
  resumed.steps = unbroken.steps;
  resumed.store.fill([&](const params::Parameter& parameter) {
    parameter.kept.master.copy_(unbroken.weight(parameter.spec.name).view(-1));
  });
  EXPECT_THAT(resumed.optimizer.load(params::SlicedFiles({scratch.path() / "state"}),
                                     unbroken.optimizer.history(), resumed.steps),
              testing::IsEmpty());
  resumed.optimizer.with_final_weights([] {});
  for (Trained* each : {&unbroken, &resumed}) take_steps(*each, 4);
  EXPECT_TRUE(resumed.all_weights().equal(unbroken.all_weights())) << keys();
}

TEST_P(EveryOptimizer, OnlyDecaysUnderZeroGradients) {
  Trained trained = fresh();
  const auto before = trained.all_weights();
  const auto gain = trained.weight("gain").clone();
  for (int step = 0; step < 4; ++step) trained.step(0);
  EXPECT_TRUE((trained.all_weights().abs() <= before.abs()).all().item<bool>()) << keys();
  EXPECT_TRUE(close(trained.weight("gain"), gain, 1e-6)) << keys();
  take_steps(trained, 2);
  EXPECT_TRUE(trained.all_weights().isfinite().all().item<bool>()) << keys();
}

INSTANTIATE_TEST_SUITE_P(Table, EveryOptimizer,
                         testing::Combine(testing::Range<size_t>(0, kOptimizers.size()),
                                          testing::Range<size_t>(0, kWrappers.size())));

TEST(EveryAlgorithm, IsInTheTable) {
  for (const auto& algorithm : optim::algorithms()) {
    EXPECT_THAT(kOptimizers, testing::Contains(testing::StartsWith("name=" + algorithm.name)));
  }
}

TEST(EveryAlgorithm, IgnoresScaleAndClippingOnceGradientsAreNormalised) {
  for (const std::string& keys : kOptimizers) {
    if (keys.find("muon") != std::string::npos || keys.find("bf16") != std::string::npos) continue;
    Trained plain(kOddShapes, "normalize_grad=true; " + keys);
    Trained scaled(kOddShapes, "normalize_grad=true; " + keys);
    const auto gradient = [](double scale) {
      return [=](const params::ParameterSpec& spec, const at::Tensor&) {
        return sample_normal(spec.shape, 1) * scale;
      };
    };
    plain.step(gradient(1));
    scaled.step(gradient(64), 1, /*clip=*/0.01);
    EXPECT_TRUE(close(scaled.all_weights(), plain.all_weights(), 1e-4)) << keys;
  }
}

}  // namespace
}  // namespace ingot::test
