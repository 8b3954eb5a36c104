#include "params/sliced_files.h"
#include "params/store.h"
#include "support/scratch.h"
#include "support/stored.h"

namespace ingot::test {
namespace {

const params::StoreOptions kMixed{at::kCPU, at::kBFloat16};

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
  store.train_all_but({});
  const auto both = store.compute({"a", "b"});
  EXPECT_TRUE(both.value.equal(
      at::cat({store.master({"a"}).value, store.master({"c"}).value}).to(at::kBFloat16)));
  store.unit(0).hold_gradient();
  both.grad.slice(0, 300).fill_(1);
  store.unit(0).hold_gradient();
  EXPECT_EQ(store.master({"a"}).grad.sum().item<double>(), 0);
  EXPECT_EQ(store.master({"b"}).grad.sum().item<double>(), 100 * 200);
  EXPECT_FALSE(store.master({"absent"}));
  store.drop_gradients();
  store.unit(0).hold_gradient();
  EXPECT_EQ(both.grad.abs().sum().item<double>(), 0);
}

TEST(Store, AFrozenTensorHasNoGradientUnlessItsStackNeedsOne) {
  const params::UnitSpec unit{{.name = "q", .shape = {2, 2}, .stack = "qk"},
                              {.name = "k", .shape = {2, 2}, .stack = "qk"},
                              {.name = "o", .shape = {2, 2}}};
  params::Store store({unit}, kMixed);
  store.train_all_but({"k", "o"});
  EXPECT_TRUE(store.compute({"q", "k"}).grad.defined());
  EXPECT_FALSE(store.parameter("k").is_trained());
  EXPECT_FALSE(store.compute({"o"}).grad.defined());
}

TEST(SlicedFiles, AnyPartIsReadFromAnyCutAndAGapIsRefused) {
  const Scratch scratch;
  const auto whole = sample_normal({20}, 1);
  std::vector<fs::path> paths;
  for (const auto& [first, end] : {std::pair{0, 7}, {7, 7}, {7, 8}, {8, 20}}) {
    write_tensors(paths.emplace_back(scratch.path() / std::to_string(paths.size())),
                  params::stored_form({{"x", {4, 5}, first, whole.slice(0, first, end)}}));
  }
  const auto part = at::empty({9});
  params::SlicedFiles(paths).read({"x", {4, 5}, 3, part});
  EXPECT_TRUE(part.equal(whole.slice(0, 3, 12)));
  paths.erase(paths.begin() + 2);
  EXPECT_THAT([&] { params::SlicedFiles{paths}; }, refuses("tensor x", "whole"));
}

TEST(Safetensors, RoundTripsEachType) {
  const Scratch scratch;
  const auto path = scratch.path() / "t.safetensors";
  // More than one piece of the streaming copy.
  const auto large = sample_normal({1100, 1000}, 1);
  for (const auto type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    write_tensors(path, {{"small", sample_normal({3}, 2)}, {"large", large.to(type)}});
    const auto read = at::empty_like(large);
    params::SafetensorsFile(path).read("large", 0, read);
    EXPECT_TRUE(read.equal(large.to(type).to(at::kFloat)));
  }
}

TEST(Safetensors, EveryTruncationIsRefused) {
  const Scratch scratch;
  const auto path = scratch.path() / "whole.safetensors";
  write_tensors(path, {{"x", sample_normal({2, 3}, 1)}});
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
  write_tensors(path, {{"x", values}});
  const auto bytes = read_file(path);
  for (size_t at = 8; at < bytes.size() - values.nbytes(); ++at) {
    for (const char replacement : {'9', '-', '"', '[', '\0'}) {
      scratch.write("x.safetensors", std::string(bytes).replace(at, 1, 1, replacement));
      try {
        const auto read = at::empty_like(values);
        const params::SafetensorsFile file(path);
        file.require("x", read.sizes());
        file.read("x", 0, read);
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
  write_tensors(path, {{"x", sample_normal({2, 3}, 1)}});
  EXPECT_THAT([&] { params::SafetensorsFile(path).require("x", {3, 2}); },
              refuses("tensor x", "[2, 3]", "[3, 2]"));
}

}  // namespace
}  // namespace ingot::test
