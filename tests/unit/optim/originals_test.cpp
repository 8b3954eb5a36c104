// Single stages of the optimizers, against the originals' numbers and their own definitions.
#include "ops/kernel_choice.h"
#include "optim/blocks.h"
#include "optim/kron.h"
#include "optim/muon.h"
#include "optim/trained.h"

namespace ingot::test {
namespace {

const ops::OpSet& cpu_ops() { return ops::op_set(ops::Kernels::kAuto, at::kCPU); }

params::UnitSpec one_matrix(const at::Tensor& like) {
  return {{.name = "w", .shape = like.sizes().vec()}};
}

TEST(AdamW, NesterovWithANarrowMomentFollowsTheOriginal) {
  const auto of = [](const char* name) { return detail("adamw-nesterov", name); };
  Trained trained(
      one_matrix(of("weight")),
      "lr=0.01; betas=[0.875, 0.95]; nesterov=true; momentum_dtype=bf16; rounding=nearest");
  trained.weight("w").copy_(of("weight"));
  for (int64_t step = 0; step < 4; ++step) {
    trained.step(of("grads")[step]);
    EXPECT_TRUE(trained.state("w/m").to(at::kFloat).equal(of("moments")[step]));
    EXPECT_TRUE(close(trained.weight("w"), of("weights")[step], 1e-5));
  }
}

TEST(Muon, NewtonSchulzFollowsTheOriginal) {
  for (const std::string shape : {"tall", "wide"}) {
    const auto of = [&](const char* name) { return detail("muon-ns", shape + name); };
    const auto in_type = [&](optim::StateType type) {
      return optim::orthogonalize(of(".input"), {.orthogonalize_dtype = type}, cpu_ops());
    };
    EXPECT_TRUE(close(in_type(optim::StateType::kFp32), of(".fp32"), 1e-5));
    // The original also rounds within each step, so no bf16 form equals it.
    const auto narrow = in_type(optim::StateType::kBf16);
    EXPECT_TRUE(narrow.equal(narrow.to(at::kBFloat16).to(at::kFloat)));
    EXPECT_TRUE(close(narrow, of(".fp32"), ops::relative_error(of(".bf16"), of(".fp32"))));
  }
}

TEST(Muon, PolarExpressWithNormalisedNeuronsFollowsTheOriginal) {
  for (const std::string shape : {"tall", "wide", "square", "row"}) {
    const auto of = [&](const char* name) { return detail("muon-polar", shape + name); };
    Trained trained(
        one_matrix(of(".weight")),
        "name=muon; lr=0.05; weight_decay=0.5; cautious=true; momentum=0.9; normuon_beta=0.95;"
        "orthogonalize=polar_express; orthogonalize_dtype=fp32");
    trained.weight("w").copy_(of(".weight"));
    for (int64_t step = 0; step < 3; ++step) {
      trained.step(of(".grads")[step]);
      EXPECT_TRUE(close(trained.weight("w"), of(".after")[step], 1e-4)) << shape;
    }
  }
}

TEST(Muon, EnoughStepsMakeALargeMatrixOrthogonal) {
  const auto keys = parsed<optim::MuonKeys>(
      "orthogonalize=polar_express; orthogonalize_steps=9; orthogonalize_dtype=fp32");
  const auto x = optim::orthogonalize(sample_normal({401, 203}, 1), keys, cpu_ops());
  EXPECT_TRUE(close(x.t().mm(x), at::eye(203), 1e-4));
}

TEST(Muon, BatchesMoveEachMatrixAsItWouldMoveAlone) {
  const params::UnitSpec unit{{.name = "wide", .shape = {12, 20}},
                              {.name = "square", .shape = {9, 9}},
                              {.name = "tall", .shape = {20, 12}},
                              {.name = "row", .shape = {1, 7}}};
  for (const auto& [type, limit] : {std::pair{"fp32", 1e-4}, {"bf16", 2e-2}}) {
    const auto weights_under = [&](const ops::KernelTable* as_on_a_gpu) {
      Trained trained(unit,
                      std::string("name=muon; normuon_beta=0.9; orthogonalize_dtype=") + type);
      ops::emulate_gpu_kernels(as_on_a_gpu);
      trained.store.fill([](const params::Parameter& parameter) { parameter.kept.master.zero_(); });
      for (const int step : {1, 2}) {
        trained.step([&](const params::ParameterSpec& spec, const at::Tensor&) {
          return sample_normal(spec.shape, step) * spec.shape[0];
        });
      }
      ops::emulate_gpu_kernels(nullptr);
      return trained.all_weights();
    };
    const auto alone = weights_under(nullptr);
    EXPECT_TRUE(close(weights_under(&ops::kernels_for(alone)), alone, limit));
  }
}

TEST(Muon, AStackMovesAsOneMatrix) {
  const auto grad = sample_normal({10, 4}, 1);
  Trained whole(one_matrix(grad), "name=muon");
  Trained stacked(
      {{.name = "a", .shape = {6, 4}, .stack = "s"}, {.name = "b", .shape = {4, 4}, .stack = "s"}},
      "name=muon; stack=true");
  whole.step(grad);
  stacked.step([&](const params::ParameterSpec& spec, const at::Tensor&) {
    return spec.name == "a" ? grad.slice(0, 0, 6) : grad.slice(0, 6);
  });
  EXPECT_TRUE(stacked.all_weights().equal(whole.all_weights()));
}

TEST(Shampoo, BothFormsFollowTheOriginal) {
  for (const std::string name : {"shampoo", "caspr"}) {
    const auto grads = detail("shampoo", "grads");
    Trained trained(one_matrix(grads[0]),
                    "lr=1; betas=[0, 0]; weight_decay=0; shampoo={block_size: 4, merge_dims: 0, "
                    "roots_every: 2}; name=" +
                        name);
    for (int64_t step = 0; step < 3; ++step) {
      trained.weight("w").zero_();
      trained.step(grads[step]);
      EXPECT_TRUE(close(-trained.weight("w"), detail("shampoo", name + ".grafted")[step], 1e-3))
          << name << step;
    }
  }
}

TEST(Shampoo, MergesFromTheLeftAndCoversEveryElementOnce) {
  EXPECT_EQ(optim::merged_shape({2, 1, 3, 4, 5}, 20), (optim::Dims{6, 20}));
  const auto whole = sample_normal({5, 9, 3}, 1);
  const auto copy = at::zeros_like(whole);
  for (const auto& region : optim::regions_of({5, 9, 3}, 4))
    region.write(region.read(whole) + region.read(copy), copy);
  EXPECT_TRUE(copy.equal(whole));
}

TEST(Kron, AFitWithTheOriginalsProbeGivesItsFactors) {
  for (const std::string name : {"matrix", "vector", "mixed", "balanced"}) {
    const auto of = [&](const std::string& part) { return detail("kron", name + "." + part); };
    const auto momentum = of("momentum_corrected");
    ops::Tensors factors;
    for (int64_t axis = 0; axis < momentum.dim(); ++axis)
      factors.push_back(of("q" + std::to_string(axis) + "_before"));
    if (name == "balanced") optim::balance_factors(factors);
    optim::fit_factors(factors, momentum, of("probe"), 0.2);
    for (size_t axis = 0; axis < factors.size(); ++axis) {
      EXPECT_TRUE(close(factors[axis], of("q" + std::to_string(axis) + "_after"), 1e-5)) << name;
    }
    EXPECT_TRUE(close(optim::precondition(factors, momentum, cpu_ops()), of("update"), 1e-5))
        << name;
  }
}

TEST(Kron, FitsOnEveryStepAndThenByItsCounter) {
  Trained trained(one_matrix(at::empty({3, 2})),
                  "name=kron; kron={flat_steps: 3, prob_decay: 9, min_prob: 0.3}");
  std::vector<int> fits;
  at::Tensor earlier = at::eye(3);
  for (int step = 1; step <= 12; ++step) {
    trained.step(sample_normal({3, 2}, step));
    const auto factor = trained.state("w/q0").clone();
    if (!std::exchange(earlier, factor).equal(factor)) fits.push_back(step);
    EXPECT_TRUE(factor.equal(factor.triu()) && (factor.diagonal() > 0).all().item<bool>());
  }
  EXPECT_THAT(fits, testing::ElementsAre(1, 2, 3, 7, 11));
}

TEST(ScheduleFree, TheAverageIsTheWeightedMeanOfTheIterates) {
  Trained trained(one_matrix(at::empty({3, 2})), "lr=0.1; schedule_free=true");
  const auto sum = at::zeros({3, 2});
  double total = 0;
  // The largest rate so far counts, so the last step weighs as the one before.
  for (const auto& [factor, weight] : {std::pair{0.5, 0.25}, {1.0, 1.0}, {0.1, 1.0}}) {
    trained.step(sample_normal({3, 2}, trained.steps), factor);
    sum.add_(trained.state("w/z"), weight);
    total += weight;
    trained.optimizer.with_final_weights(
        [&] { EXPECT_TRUE(close(trained.weight("w"), sum / total, 1e-5)); });
  }
  EXPECT_FALSE(trained.state("w/m").defined());
}

}  // namespace
}  // namespace ingot::test
