#include "params/safetensors.h"
#include "params/store.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

const params::StoreOptions kMixed{at::kCPU, at::kBFloat16, /*training=*/true};

const params::ParameterSpec kA{.name = "a", .shape = {300, 200}, .deviation = 0.5};
const params::ParameterSpec kB{
    .name = "b", .shape = {100, 200}, .deviation = 0.5, .tied_name = "c"};

TEST(Store, FreshWeightsDependOnlyOnSeedNameAndIndex) {
  params::Store together({{kA, kB}}, kMixed);
  params::Store alone({{kB}}, kMixed);
  together.initialize(7);
  alone.initialize(7);
  const auto b = together.master({"b"}).value;
  EXPECT_TRUE(b.equal(alone.master({"b"}).value));
  EXPECT_FALSE(b.equal(together.master({"a"}).value.slice(0, 0, 100)));
  EXPECT_NEAR(b.mean().item<double>(), 0, 0.01);
  EXPECT_NEAR(b.std().item<double>(), 0.5, 0.01);
  alone.initialize(8);
  EXPECT_FALSE(b.equal(alone.master({"b"}).value));
}

TEST(Store, NeighboursStackIntoOneWeightWithOneGradient) {
  params::Store store({{kA, kB}}, kMixed);
  store.initialize(0);
  const auto both = store.compute({"a", "b"});
  EXPECT_TRUE(both.value.equal(
      at::cat({store.master({"a"}).value, store.master({"c"}).value}).to(at::kBFloat16)));
  store.hold_gradient(0);
  both.grad.slice(0, 300).fill_(1);
  store.hold_gradient(0);
  EXPECT_EQ(store.master({"a"}).grad.sum().item<double>(), 0);
  EXPECT_EQ(store.master({"b"}).grad.sum().item<double>(), 100 * 200);
  EXPECT_FALSE(store.master({"absent"}));
  store.drop_gradients();
  store.hold_gradient(0);
  EXPECT_EQ(both.grad.abs().sum().item<double>(), 0);
}

TEST(Safetensors, RoundTripsEachType) {
  const Scratch scratch;
  const auto path = scratch.path() / "t.safetensors";
  // More than one piece of the streaming copy.
  const auto large = sample_normal({1100, 1000}, 1);
  for (const auto type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    params::write_safetensors(path, {{"small", sample_normal({3}, 2)}, {"large", large}}, type);
    const auto read = at::empty_like(large);
    params::SafetensorsFile(path).read("large", read);
    EXPECT_TRUE(read.equal(large.to(type).to(at::kFloat)));
  }
}

TEST(Safetensors, EveryTruncationIsRefused) {
  const Scratch scratch;
  const auto path = scratch.path() / "whole.safetensors";
  params::write_safetensors(path, {{"x", sample_normal({2, 3}, 1)}}, at::kFloat);
  const auto bytes = read_file(path);
  for (size_t size = 0; size < bytes.size(); ++size) {
    const auto cut = scratch.write("cut.safetensors", bytes.substr(0, size));
    EXPECT_THAT([&] { params::SafetensorsFile{cut}; }, refuses("cut.safetensors", "truncated"))
        << size;
  }
}

TEST(Safetensors, ADamagedHeaderIsRefusedOrHarmless) {
  const Scratch scratch;
  const auto path = scratch.path() / "x.safetensors";
  const auto values = sample_normal({2, 3}, 1);
  params::write_safetensors(path, {{"x", values}}, at::kFloat);
  const auto bytes = read_file(path);
  for (size_t at = 8; at < bytes.size() - values.nbytes(); ++at) {
    for (const char replacement : {'9', '-', '"', '[', '\0'}) {
      scratch.write("x.safetensors", std::string(bytes).replace(at, 1, 1, replacement));
      try {
        const auto read = at::empty_like(values);
        params::SafetensorsFile(path).read("x", read);
        EXPECT_TRUE(read.equal(values));
      } catch (const InputError& error) {
        EXPECT_EQ(error.problem().place, path.string());
      }
    }
  }
}

TEST(Safetensors, AWrongShapeNamesTheTensor) {
  const Scratch scratch;
  const auto path = scratch.path() / "x.safetensors";
  params::write_safetensors(path, {{"x", sample_normal({2, 3}, 1)}}, at::kFloat);
  EXPECT_THAT([&] { params::SafetensorsFile(path).require("x", {3, 2}); },
              refuses("tensor x", "[2, 3]", "[3, 2]"));
}

}  // namespace
}  // namespace ingot::test
