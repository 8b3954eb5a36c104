#include "model/decoder.h"

#include <numeric>

#include "model/folder.h"
#include "support/stored.h"

namespace ingot::test {
namespace {

const fs::path kReference = fs::path(INGOT_SOURCE_DIR) / "tests/reference";

/// The reference model, and the first batch and gradients that transformers has for it.
class TinyLlama : public testing::Test {
 protected:
  model::Decoder& load(const ops::Runtime& runtime = {}) {
    const model::ModelFolder folder(kReference / "tiny-llama");
    decoder_ = std::make_unique<model::Decoder>(folder.config().settle(), runtime);
    decoder_->train_all_but({});
    folder.load_weights(decoder_->store());
    return *decoder_;
  }

  static at::Tensor detail(const std::string& name) { return test::detail("llama-adamw", name); }

  /// Its first `rows` rows.
  static data::Batch batch(int64_t rows = 4) {
    const auto values = [&](const at::Tensor& ids) {
      const auto flat = ids.slice(0, 0, rows).to(at::kInt).contiguous();
      return std::vector(flat.const_data_ptr<int32_t>(),
                         flat.const_data_ptr<int32_t>() + flat.numel());
    };
    return {rows, 32, values(detail("input_ids")), values(detail("targets")),
            values(tensors::indices(32, at::kCPU).expand({rows, 32}))};
  }

  void expect_original_gradients(const ops::Runtime& runtime, double relative) {
    auto& decoder = load(runtime);
    decoder.accumulate(batch(), {.loss = {.scale = 1.0 / 128, .chunk = 50}});
    for (const auto& parameter : decoder.store().parameters()) {
      EXPECT_TRUE(close(parameter.kept.grad.view(parameter.spec.shape),
                        detail("grad." + parameter.spec.name), relative))
          << parameter.spec.name;
    }
  }

 private:
  std::unique_ptr<model::Decoder> decoder_;
};

TEST_F(TinyLlama, GradientsEqualTheOriginals) {
  expect_original_gradients({}, 1e-5);
  expect_original_gradients({.kernels = ops::Kernels::kPortable}, 1e-5);
  expect_original_gradients({.kernels = ops::Kernels::kReference}, 1e-5);
}

TEST_F(TinyLlama, MixedPrecisionGradientsAreNearTheOriginals) {
  for (const auto kernels :
       {ops::Kernels::kAuto, ops::Kernels::kPortable, ops::Kernels::kReference}) {
    for (const auto weights : {at::kFloat, at::kBFloat16}) {
      expect_original_gradients({at::kCPU, at::kBFloat16, kernels, weights}, 3e-2);
    }
  }
}

TEST_F(TinyLlama, CachedDecodingGivesTheOriginalLogitsForAnyChunking) {
  const auto& decoder = load();
  const auto ids = batch(1).inputs;
  for (const size_t chunk : {1, 4, 32}) {
    model::KvCache cache;
    for (size_t first = 0; first < ids.size(); first += chunk) {
      const auto logits = decoder.next_logits(std::span(ids).subspan(first, chunk), cache);
      EXPECT_TRUE(close(logits, detail("logits")[cache.length - 1], 1e-5)) << "position " << first;
    }
  }
}

TEST_F(TinyLlama, APackedDocumentScoresAsItDoesAlone) {
  const auto& decoder = load();
  auto packed = batch(1);
  std::iota(packed.positions.begin() + 12, packed.positions.end(), 0);
  std::fill_n(packed.targets.begin(), 12, data::kIgnored);
  const auto tail = [](const std::vector<int32_t>& all) {
    return std::vector(all.begin() + 12, all.end());
  };
  const double alone =
      decoder.score({1, 20, tail(packed.inputs), tail(packed.targets), tail(packed.positions)});
  const double beside = decoder.score(packed);
  EXPECT_NEAR(beside, alone, 1e-4);
  std::fill_n(packed.inputs.begin(), 12, 7);
  EXPECT_EQ(decoder.score(packed), beside);
}

TEST_F(TinyLlama, ABatchWithNoTargetAddsNoGradient) {
  auto& decoder = load();
  auto unscored = batch();
  std::ranges::fill(unscored.targets, data::kIgnored);
  EXPECT_EQ(decoder.accumulate(unscored, {.loss = {.chunk = 8}})[0].item<double>(), 0);
  for (const auto& parameter : decoder.store().parameters())
    EXPECT_EQ(parameter.kept.grad.abs().sum().item<double>(), 0);
}

}  // namespace
}  // namespace ingot::test
