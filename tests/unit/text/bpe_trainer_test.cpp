#include "text/bpe_trainer.h"

#include <map>

#include "base/random.h"
#include "text/pipeline.h"
#include "text/toy_tokenizer.h"

namespace ingot::text {
namespace {

using test::encode;
using test::Ids;
using test::refuses;
using Texts = std::vector<std::string>;

TokenizerFiles learn(const Texts& texts, int64_t size, int threads = 1,
                     const Texts& specials = {}) {
  BpeTrainer trainer(size, specials);
  trainer.count(texts, threads);
  return trainer.learn();
}

Texts random_words() {
  const Random random(0, "words");
  Texts words(300);
  for (size_t index = 0; index < 2000; ++index)
    words[index % 300] += "aaabbc"[random.bits(index) % 6];
  return words;
}

TEST(BpeTrainer, EachMergeIsOfTheMostFrequentPair) {
  const Texts words = random_words();
  for (int64_t size = 257; size < 290; ++size) {
    const auto before = make_pipeline(learn(words, size));
    std::map<std::pair<TokenId, TokenId>, int> counts;
    for (const auto& word : words) {
      const Ids ids = encode(*before, word);
      for (size_t at = 1; at < ids.size(); ++at) ++counts[{ids[at - 1], ids[at]}];
    }
    const auto [left, right] =
        std::ranges::max_element(counts, {}, [](auto entry) { return entry.second; })->first;
    const auto after = make_pipeline(learn(words, size + 1));
    EXPECT_EQ(after->size(), size + 1);
    EXPECT_EQ(after->bytes_of(size - 1),
              std::string(before->bytes_of(left)).append(before->bytes_of(right)));
  }
}

TEST(BpeTrainer, OrderAndThreadsDoNotMatter) {
  const Texts words = random_words();
  EXPECT_EQ(learn(words, 400).definition, learn({words.rbegin(), words.rend()}, 400, 3).definition);
}

TEST(BpeTrainer, SpecialTokensComeLastAndTeachNothing) {
  const auto tokenizer = make_pipeline(learn({"ab<x>ab<|endoftext|>"}, 300, 1, {"<x>", "<x>"}));
  EXPECT_EQ(tokenizer->size(), 259);
  EXPECT_EQ(encode(*tokenizer, "ab<|endoftext|><x>"), (Ids{256, 257, 258}));
  EXPECT_EQ(tokenizer->eos(), 257);
  EXPECT_THAT([] { learn({}, 257, 1, {"<x>"}); }, refuses("--vocab", "at least 258"));
  EXPECT_THAT([] { learn({}, 300, 1, {"x"}); }, refuses("--special"));
}

}  // namespace
}  // namespace ingot::text
