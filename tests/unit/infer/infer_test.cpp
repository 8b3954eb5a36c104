#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "infer/sampler.h"
#include "infer/text_stream.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;

/// How often each id is picked by 100 evenly spaced draws.
std::vector<int> counts(const std::vector<float>& weights, const infer::Sampling& sampling) {
  std::vector<float> logits;
  logits.reserve(weights.size());
  for (const float weight : weights) logits.push_back(std::log(weight));
  std::vector<int> picked(weights.size());
  for (int draw = 0; draw < 100; ++draw)
    ++picked[infer::sample(logits, sampling, (draw + 0.5) / 100)];
  return picked;
}

TEST(Sampler, FollowsTheSoftmaxAtItsTemperature) {
  EXPECT_THAT(counts({1, 0, 3, 6}, {.temperature = 1}), ElementsAre(10, 0, 30, 60));
  EXPECT_THAT(counts({1, 3}, {.temperature = 0.5}), ElementsAre(10, 90));
  EXPECT_THAT(counts({1, 3, 3}, {.temperature = 0}), ElementsAre(0, 100, 0));
}

TEST(Sampler, TopKKeepsTies) {
  EXPECT_THAT(counts({1, 2, 6, 2}, {.temperature = 1, .top_k = 2}), ElementsAre(0, 20, 60, 20));
  EXPECT_THAT(counts({1, 4}, {.temperature = 1, .top_k = 9}), ElementsAre(20, 80));
}

TEST(Sampler, TopPKeepsTheFewestThatReachIt) {
  EXPECT_THAT(counts({1, 6, 2, 1}, {.temperature = 1, .top_p = 0.7}), ElementsAre(0, 75, 25, 0));
  EXPECT_THAT(counts({1, 6, 2, 1}, {.temperature = 1, .top_p = 0.01}), ElementsAre(0, 100, 0, 0));
}

TEST(TextStream, HoldsACharacterBackUntilItIsWhole) {
  infer::TextStream stream;
  EXPECT_EQ(stream.push("a\xe2"), "a");
  EXPECT_EQ(stream.push("\x82"), "");
  EXPECT_EQ(stream.push("\xac!"), "€!");
  EXPECT_EQ(stream.finish(), "");
}

TEST(TextStream, ReplacesEachBrokenSequenceOnce) {
  infer::TextStream stream;
  EXPECT_EQ(stream.push("\xff-\xe2\x82-\xed\xa0-\xf0\x9f"), "\ufffd-\ufffd-\ufffd\ufffd-");
  EXPECT_EQ(stream.finish(), "\ufffd");
}

TEST(TextStream, DropsOnlyTheSpaceThatOpensAText) {
  infer::TextStream stream({.drops_first_space = true});
  EXPECT_EQ(stream.push(""), "");
  EXPECT_EQ(stream.push("  a"), " a");
  EXPECT_EQ(stream.push(" b"), " b");
}

TEST(TextStream, HoldsBackWhatMayBeTheEnd) {
  infer::TextStream stream({.end = "<end>"});
  EXPECT_EQ(stream.push("a<e"), "a");
  EXPECT_EQ(stream.push("<en"), "<e");
  EXPECT_FALSE(stream.ended());
  EXPECT_EQ(stream.push("d>b"), "");
  EXPECT_TRUE(stream.ended());
  EXPECT_EQ(stream.finish(), "");
}

}  // namespace
}  // namespace ingot::test
