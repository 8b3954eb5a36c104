// Cuts and extents, on seeded pipelines and texts made of the parts in components.json.

#include "base/random.h"
#include "base/unicode.h"
#include "text/characters.h"
#include "text/pipeline.h"
#include "text/toy_tokenizer.h"

namespace ingot::text {
namespace {

using test::encode;
using test::Ids;

constexpr auto kNoCut = std::string_view::npos;
constexpr size_t kContext = Tokenizer::kCutContext;

const Json& parts(const char* kind) {
  static const Json all = read_json_object(INGOT_SOURCE_DIR "/tests/unit/text/components.json");
  return all.at(kind);
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed, "tokenizer") {}

  size_t below(size_t limit) { return random_.bits(throws_++) % limit; }
  const Json& pick(const char* kind) { return parts(kind)[below(parts(kind).size())]; }

  Json some(const char* kind, size_t count) {
    Json list = Json::array();
    while (list.size() < count) list.push_back(pick(kind));
    return list;
  }

  std::string text(size_t size) {
    std::string text;
    while (text.size() < size) text += pick("fragments").get<std::string>();
    return text;
  }

 private:
  Random random_;
  uint64_t throws_ = 0;
};

/// A BPE that knows bytes in both spellings, and merges letters with each kind of neighbour.
Json bpe_with(const Json& steps) {
  Json model = Json::parse(R"({"type": "BPE", "byte_fallback": true, "merges": [
    ["a", "b"], ["▁", "a"], ["Ġ", "a"], ["a", "▁"], ["b", ","], ["1", "Ġ"], ["▁", "▁"], ["ab", "a"]]})");
  Json::object_t vocab;
  const auto add = [&](const std::string& spelling) { vocab.emplace(spelling, vocab.size()); };
  add("▁");
  for (int byte = 0; byte < 256; ++byte) {
    add(fallback_spelling(static_cast<char>(byte)));
    add(std::string(spell_byte(static_cast<char>(byte))));
  }
  for (const auto& pair : model["merges"])
    add(pair[0].get<std::string>() + pair[1].get<std::string>());
  model["vocab"] = std::move(vocab);
  return {{"normalizer", {{"type", "Sequence"}, {"normalizers", steps["normalizers"]}}},
          {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", steps["pretokenizers"]}}},
          {"model", model}};
}

Json random_definition(Dice& dice) {
  Json steps = {{"normalizers", dice.some("normalizers", dice.below(4))},
                {"pretokenizers", dice.some("pretokenizers", dice.below(3))}};
  if (dice.below(3) == 0) steps["pretokenizers"].push_back(dice.pick("byte_levels"));
  Json definition = bpe_with(dice.below(4) == 0 ? dice.pick("families") : steps);
  for (const auto& content : dice.some("added", 2)) {
    Json& token = definition["added_tokens"].emplace_back(Json{{"content", content}});
    for (const char* flag : {"single_word", "lstrip", "rstrip", "normalized"}) {
      token[flag] = dice.below(3) == 0;
    }
  }
  return definition;
}

/// Cuts at every place on offer, and returns how many there were.
size_t expect_cuts_change_nothing(const Tokenizer& tokenizer, std::string_view text) {
  size_t cut = tokenizer.next_cut(text, 0);
  Ids ids = encode(tokenizer, text.substr(0, cut));
  size_t cuts = 0;
  for (; cut != kNoCut; ++cuts) {
    EXPECT_EQ(tokenizer.next_cut(text.substr(cut - kContext, 2 * kContext), 0), kContext);
    const size_t next = tokenizer.next_cut(text, cut + 1);
    tokenizer.encode_rest(text.substr(cut, next - cut), ids);
    cut = next;
  }
  EXPECT_EQ(ids, encode(tokenizer, text));
  return cuts;
}

void expect_extents_in_order(const Tokenizer& tokenizer, std::string_view text) {
  Ids ids;
  std::vector<Extent> extents;
  tokenizer.encode_with_extents(text, ids, extents);
  EXPECT_EQ(ids, encode(tokenizer, text));
  ASSERT_EQ(extents.size(), ids.size());
  const auto is_boundary = [&](size_t at) {
    return at == text.size() || !is_continuation(text.at(at));
  };
  EXPECT_TRUE(std::ranges::is_sorted(extents, {}, &Extent::begin));
  EXPECT_TRUE(std::ranges::is_sorted(extents, {}, &Extent::end));
  EXPECT_TRUE(std::ranges::all_of(extents, [&](Extent extent) {
    return extent.begin <= extent.end && is_boundary(extent.begin) && is_boundary(extent.end);
  }));
}

TEST(RandomPipelines, CutsChangeNoTokenAndExtentsKeepTheirOrder) {
  size_t cuts = 0;
  for (uint64_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed);
    const auto tokenizer = make_pipeline({.definition = random_definition(dice).dump()});
    const std::string text = dice.text(2000);
    cuts += expect_cuts_change_nothing(*tokenizer, text);
    expect_extents_in_order(*tokenizer, text);
  }
  EXPECT_GT(cuts, 5000);
}

void expect_frequent_cuts(const Tokenizer& tokenizer) {
  for (const std::string_view sentence :
       {"The king, we hear, is 42.\n", "我们在这里等你，天气很好。\n"}) {
    std::string text;
    for (int count = 0; count < 100; ++count) text += sentence;
    EXPECT_GT(expect_cuts_change_nothing(tokenizer, text), 70) << sentence;
  }
}

TEST(KnownPipelines, OfferACutInEverySentence) {
  for (const auto& family : parts("families")) {
    SCOPED_TRACE(family["name"].dump());
    expect_frequent_cuts(*make_pipeline({.definition = bpe_with(family).dump()}));
  }
  expect_frequent_cuts(*load_tokenizer("bytes"));
}

TEST(KnownPipelines, EachTokensExtentHoldsItsBytes) {
  const auto tokenizer = test::ToyTokenizer().merge("a", "b").merge(" ", "\xE4").add("<s>").load();
  const std::string text = Dice(0).text(2000);
  Ids ids;
  std::vector<Extent> extents;
  tokenizer->encode_with_extents(text, ids, extents);
  size_t end = 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    Extent whole{character_start(text, end), end += tokenizer->bytes_of(ids[index]).size()};
    while (is_continuation(text[whole.end])) ++whole.end;
    ASSERT_EQ(extents[index], whole);
  }
}

TEST(PublishedPipelines, CutsAreFrequentAndChangeNoToken) {
  const fs::path folder = INGOT_SOURCE_DIR "/../shared/data/tokenizers";
  if (!fs::exists(folder)) GTEST_SKIP() << "no " << folder;
  for (const auto& entry : fs::directory_iterator(folder)) {
    SCOPED_TRACE(entry.path().string());
    const auto tokenizer = load_tokenizer(entry.path().string());
    const std::string text = Dice(0).text(20'000);
    expect_cuts_change_nothing(*tokenizer, text);
    expect_extents_in_order(*tokenizer, text);
    expect_frequent_cuts(*tokenizer);
  }
}

}  // namespace
}  // namespace ingot::text
