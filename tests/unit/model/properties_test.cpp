#include "model/variants.h"
#include "support/stored.h"

namespace ingot::test {
namespace {

constexpr const char* kLoop = "arch=recurrent prelude_layers=1 core_layers=2 coda_layers=1 ";

/// Each option alone or with few others, each family, and all together.
std::vector<std::string> architectures() {
  const std::string all =
      "anchor=exogenous anchor_dynamic_size=4 attention_gate=true clip_qkv=1.5 smear_gate_size=8 "
      "embedding_mix=true backout=true final_logit_softcapping=3 attn_logit_softcapping=2 "
      "attn_output_norm=true mlp_inner_norm=true norm_bias=true ";
  const std::string loop = kLoop;
  return {
      "anchor=exogenous anchor_mix=[k,v] anchor_norm=[k] anchor_granularity=headwise",
      "anchor=internal qk_norm=head attention_gate=true anchor_dynamic_size=4",
      "anchor=exogenous attention_gate=true num_key_value_heads=1",
      "anchor=internal anchor_norm=[] anchor_granularity=scalar clip_qkv=1.5",
      "smear_gate_size=16",
      "embedding_mix=true backout=true",
      "norm_position=both norm_type=layernorm norm_weight=false mlp_gated=false hidden_act=gelu",
      "arch=normformer",
      "arch=mistral sliding_window=4",
      "arch=qwen2",
      "arch=olmo2",
      "arch=gemma3 sliding_window=3 sliding_window_pattern=2",
      "arch=gpt2 scale_attn_by_inverse_layer_idx=true",
      all + "arch=qwen3 norm_position=both",
      all + "arch=gpt2",
      loop + "adapter_bias=true",
      loop + "block=olmo2 smear_gate_size=4 attention_gate=true",
      loop + "block=sandwich"};
}

class Architecture : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, Architecture, testing::ValuesIn(architectures()));

model::Training with_noise(int64_t rows, model::Depth depth = {3, 3}) {
  model::Training training{.loss = {.chunk = 8}, .depth = depth};
  for (int64_t row = 0; row < rows; ++row)
    training.row_noise.push_back(Random(0, "rows").fork(row));
  return training;
}

std::map<std::string, at::Tensor> gradients(model::Decoder& decoder, const data::Batch& batch,
                                            const model::Training& training) {
  decoder.store().drop_gradients();
  decoder.accumulate(batch, training);
  std::map<std::string, at::Tensor> found;
  for (const auto& parameter : decoder.store().parameters())
    found[parameter.spec.name] = parameter.kept.grad.clone();
  return found;
}

TEST_P(Architecture, EachGradientIsTheSlopeOfTheLoss) {
  // Dropout and LoRA are on, so that their masks must be the same in both directions.
  const auto decoder = tiny_model(
      tiny_shape(GetParam() + " embedding_dropout=0.1 residual_dropout=0.1 attention_dropout=0.1",
                 /*lora=*/2));
  const auto batch = tiny_batch(2, 6);
  const auto training = with_noise(2);
  const auto grads = gradients(*decoder, batch, training);
  // A longer step crosses the corners of a clip, and a shorter one has more rounding.
  const double reach = GetParam().find("clip_qkv") == std::string::npos ? 4e-3 : 2e-3;
  for (const auto& parameter : decoder->store().parameters()) {
    const at::Tensor& grad = grads.at(parameter.spec.name);
    const auto slope = grad.norm().item<double>();
    const double step = reach / std::max(slope, 2.0);
    const auto start = parameter.kept.master.clone();
    const auto loss_after = [&](double distance) {
      parameter.kept.master.copy_(start + grad * (distance / std::max(slope, 1e-12)));
      return decoder->accumulate(batch, training)[0].item<double>();
    };
    EXPECT_NEAR((loss_after(step) - loss_after(-step)) / (2 * step), slope, 0.02 * slope + 5e-3)
        << parameter.spec.name;
    parameter.kept.master.copy_(start);
  }
}

TEST_P(Architecture, RecomputingChangesNoBitAndOtherKernelsLittle) {
  const auto shape = tiny_shape(GetParam() + " residual_dropout=0.1 attention_dropout=0.1");
  const auto batch = tiny_batch(2, 9);
  auto training = with_noise(2, {4, 2});
  const auto want = gradients(*tiny_model(shape), batch, training);
  for (const auto kernels : {ops::Kernels::kPortable, ops::Kernels::kReference}) {
    for (const auto& [name, grad] :
         gradients(*tiny_model(shape, {.kernels = kernels}), batch, training)) {
      EXPECT_LE((grad - want.at(name)).norm().item<double>(),
                1e-4 * grad.norm().item<double>() + 1e-5)
          << name;
    }
  }
  for (const auto recompute : {model::Recompute::only_mlp(), model::Recompute::full()}) {
    training.recompute = recompute;
    for (const auto& [name, grad] : gradients(*tiny_model(shape), batch, training))
      EXPECT_TRUE(grad.equal(want.at(name))) << name;
  }
}

TEST_P(Architecture, ATokenReachesNeitherThePastNorAnotherDocument) {
  const auto decoder = tiny_model(tiny_shape(GetParam()));
  auto batch = tiny_batch(1, 12);
  std::iota(batch.positions.begin() + 7, batch.positions.end(), 0);
  auto changed = batch;
  for (const size_t token : {5, 6}) changed.inputs[token] = (batch.inputs[token] + 1) % kTinyVocab;
  for (const model::Window window : {model::Window{}, {.keys = 3}, {.block = 4}}) {
    decoder->set_window(window, decoder->shape().ropes);
    for (size_t token = 0; token < 12; ++token) {
      EXPECT_EQ(loss_at(*decoder, batch, token) == loss_at(*decoder, changed, token),
                token != 5 && token != 6)
          << token;
    }
  }
}

TEST_P(Architecture, CachedDecodingEqualsAFullPass) {
  const auto decoder = tiny_model(tiny_shape(GetParam()));
  const auto batch = tiny_batch(1, 12);
  const std::span ids(batch.inputs);
  for (const int64_t chunk : {1, 3, 12}) {
    decoder->iterations = chunk;
    model::KvCache cache;
    for (int64_t first = 0; first < 12; first += chunk) {
      // Beside a sequence that has branched off.
      model::KvCache other = cache.fork();
      const std::array<model::Continuation, 2> both{
          {{ids.first(2), &other}, {ids.subspan(first, chunk), &cache}}};
      const auto losses = -decoder->next_logits(both)[1].log_softmax(0);
      const auto last = static_cast<size_t>(cache.length - 1);
      EXPECT_NEAR(losses[batch.targets[last]].item<double>(), loss_at(*decoder, batch, last), 1e-4)
          << last;
    }
  }
}

TEST_P(Architecture, EndingsThatShareAContextScoreAsTheyDoAlone) {
  const auto decoder = tiny_model(tiny_shape(GetParam()));
  const std::vector<model::Ending> endings{{{1, 2, 3, 4, 5, 6, 7}, 4},
                                           {{1, 2, 3, 4, 9, 6}, 4},
                                           {{8, 2}, 1},
                                           {{1, 2, 3}, 3},
                                           {{1, 2, 3, 4, 5}, 2}};
  const auto together = decoder->score_endings(endings);
  for (size_t index = 0; index < endings.size(); ++index) {
    const auto& [ids, first] = endings[index];
    auto alone = tiny_batch(1, static_cast<int32_t>(ids.size()) - 1);
    alone.inputs.assign(ids.begin(), ids.end() - 1);
    alone.targets.assign(ids.begin() + 1, ids.end());
    std::fill_n(alone.targets.begin(), first - 1, data::kIgnored);
    EXPECT_NEAR(together[index], decoder->score(alone), 1e-4) << index;
  }
}

TEST(Window, OneThatHoldsTheRowChangesNothing) {
  const auto decoder = tiny_model(tiny_shape(""));
  const auto batch = tiny_batch(2, 8);
  const double whole = decoder->score(batch);
  for (const auto& [window, same] : {std::pair{model::Window{.keys = 8}, true},
                                     {{.block = 8}, true},
                                     {{.keys = 7}, false},
                                     {{.block = 7}, false}}) {
    decoder->set_window(window, decoder->shape().ropes);
    EXPECT_EQ(decoder->score(batch) == whole, same);
  }
}

double fresh_loss(const std::string& keys) {
  const model::Decoder decoder(tiny_shape("initializer_range=0.3 attention_gate=true " + keys), {});
  decoder.store().initialize(/*seed=*/3);
  return decoder.score(tiny_batch(2, 8));
}

TEST(Anchors, StartingValuesMeanTheSameInEveryForm) {
  const double plain = fresh_loss("");
  EXPECT_NEAR(fresh_loss("anchor=exogenous anchor_init=[0,1] smear_gate_size=4 backout=true"),
              plain, 1e-4);
  const double mixed = fresh_loss("anchor=exogenous");
  EXPECT_GT(std::abs(mixed - plain), 0.01);
  for (const std::string form :
       {"anchor_granularity=headwise", "anchor_granularity=scalar", "anchor_dynamic_size=4"}) {
    EXPECT_NEAR(fresh_loss("anchor=exogenous " + form), mixed, 1e-4) << form;
  }
}

TEST(Exoformer, AFreshOneGuessesEvenlyAndOnlyItsHeadHasAGradient) {
  model::Decoder decoder(tiny_shape("arch=exoformer"), {});
  decoder.train_all_but({});
  decoder.store().initialize(/*seed=*/0);
  EXPECT_NEAR(decoder.score(tiny_batch(1, 8)) / 8, std::log(kTinyVocab), 1e-6);
  for (const auto& [name, grad] : gradients(decoder, tiny_batch(1, 8), with_noise(1))) {
    EXPECT_EQ(grad.any().item<bool>(), name == "lm_head.weight") << name;
  }
  const auto table = decoder.store().parameter("model.embed_tokens.weight").kept.master;
  EXPECT_LE(table.abs().max().item<double>(), 3 * 0.02);
}

TEST(Loop, TheLossDependsOnTheIterationsAndNotOnWhichGetAGradient) {
  const auto decoder = tiny_model(tiny_shape(kLoop));
  const auto loss = [&](model::Depth depth) {
    return decoder->accumulate(tiny_batch(2, 6), with_noise(2, depth))[0].item<double>();
  };
  EXPECT_EQ(loss({5, 1}), loss({5, 5}));
  EXPECT_NE(loss({4, 1}), loss({5, 1}));
}

}  // namespace
}  // namespace ingot::test
