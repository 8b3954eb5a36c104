#pragma once

#include <gtest/gtest.h>

#include <numeric>

#include "config/settings.h"
#include "model/decoder.h"
#include "model/lora.h"
#include "model/model_config.h"

// Tiny models with random weights, for properties that every architecture must have.
namespace ingot::test {

inline constexpr int32_t kTinyVocab = 23;

/// `keys` are those under `model`, separated by spaces. `lora` is a rank.
inline model::Shape tiny_shape(const std::string& keys, int64_t lora = 0) {
  config::Settings settings;
  std::istringstream words(
      "vocab_size=23 hidden_size=16 intermediate_size=24 num_attention_heads=2 "
      "max_position_embeddings=32 " +
      keys);
  for (std::string word; words >> word;) settings.add_override(word);
  model::ModelConfig named;
  config::Keys::of(named).read(settings.root());
  auto model = model::ModelConfig::of(named.arch, named.base_model_type, named.shape.loop.block);
  if (!model.is_recurrent()) model.shape.num_hidden_layers = 3;
  config::Keys::of(model).read(settings.root());
  model.loop.state_std = 0.5;
  model::Shape shape = model.settle();
  shape.lora = model::LoraConfig{.rank = lora}.shape();
  return shape;
}

/// Every tensor is moved from its start, so that none hides behind a zero or a one.
inline std::unique_ptr<model::Decoder> tiny_model(const model::Shape& shape,
                                                  const ops::Runtime& runtime = {}) {
  auto decoder = std::make_unique<model::Decoder>(shape, runtime);
  decoder->train_all_but({});
  decoder->iterations = 3;
  decoder->store().fill([](params::Parameter parameter) {
    parameter.spec.deviation = 0.25;
    params::Store::draw(parameter, /*seed=*/1);
  });
  return decoder;
}

inline data::Batch tiny_batch(int64_t rows, int32_t length) {
  data::Batch batch{.rows = rows, .length = length};
  const Random random(7, "ids");
  for (int32_t token = 0; token < rows * length; ++token) {
    batch.inputs.push_back(static_cast<int32_t>(random.bits(token) % kTinyVocab));
    batch.targets.push_back(static_cast<int32_t>(random.bits(token + 1) % kTinyVocab));
    batch.positions.push_back(token % length);
  }
  return batch;
}

/// The loss of one token of a batch.
inline double loss_at(const model::Decoder& decoder, data::Batch batch, size_t token) {
  const int32_t target = batch.targets[token];
  std::ranges::fill(batch.targets, data::kIgnored);
  batch.targets[token] = target;
  return decoder.score(batch);
}

}  // namespace ingot::test
