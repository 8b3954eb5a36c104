#include "text/tokenizer.h"

#include <cstring>
#include <fstream>
#include <thread>

#include "base/random.h"
#include "text/node.h"
#include "text/pipeline.h"
#include "text/pre_tokenizers.h"
#include "text/toy_tokenizer.h"

namespace ingot::text {
namespace {

using test::encode;
using test::Ids;
using test::refuses;
using test::Scratch;
using test::ToyTokenizer;
using Words = std::vector<std::string>;

Words pieces(const Tokenizer& tokenizer, std::string_view text) {
  Words words;
  for (const TokenId id : encode(tokenizer, text)) words.emplace_back(tokenizer.bytes_of(id));
  return words;
}

std::string round_trip(const Tokenizer& tokenizer, std::string_view text) {
  return fmt::to_string(fmt::join(pieces(tokenizer, text), ""));
}

TEST(BytesTokenizer, GivesEachByteItsOwnIdAndEndsWith256) {
  const auto bytes = load_tokenizer("bytes");
  std::string text;
  Ids expected;
  for (TokenId id = 0; id < 256; ++id) {
    text += static_cast<char>(id);
    expected.push_back(id);
  }
  EXPECT_EQ(encode(*bytes, text), expected);
  EXPECT_EQ(round_trip(*bytes, text), text);
  EXPECT_EQ(encode(*bytes, "a<|endoftext|>é"), (Ids{'a', 256, 0xC3, 0xA9}));
  EXPECT_EQ(bytes->size(), 257);
  EXPECT_EQ(bytes->bos(), 256);
  EXPECT_EQ(bytes->eos(), 256);
}

TEST(BytesTokenizer, LoadsBackFromWhatItSaves) {
  const Scratch scratch;
  const auto bytes = load_tokenizer("bytes");
  EXPECT_FALSE(has_tokenizer(scratch.path()));
  bytes->save(scratch.path());
  EXPECT_TRUE(has_tokenizer(scratch.path()));
  for (const auto& source : {scratch.path(), scratch.path() / "tokenizer.json"}) {
    const auto loaded = load_tokenizer(source.string());
    EXPECT_EQ(encode(*loaded, " é\n<|endoftext|>"), encode(*bytes, " é\n<|endoftext|>"));
    EXPECT_EQ(loaded->bos(), 256);
    EXPECT_EQ(loaded->eos(), 256);
  }
}

TEST(Tokenizers, AnIdWithNoTokenDecodesToNothing) {
  const auto gapped = ToyTokenizer().set("/model/vocab/ab", "300").load();
  EXPECT_EQ(gapped->size(), 301);
  for (const TokenId id : {-1, 299, 301}) EXPECT_EQ(gapped->bytes_of(id), "");
}

TEST(Tokenizers, TheFirstDifferenceLeavesOutIdsThatOnlyOneHas) {
  const auto ab = ToyTokenizer().word("ab").load();
  EXPECT_EQ(first_difference(*ab, *ToyTokenizer().word("ab").word("cd").load()), std::nullopt);
  EXPECT_EQ(first_difference(*ab, *ToyTokenizer().set("/model/vocab/x_", "300").load()),
            std::nullopt);
  EXPECT_EQ(first_difference(*ab, *ToyTokenizer().word("cd").load()), 256);
}

/// The definition: while any pair merges, merge the leftmost of the lowest rank.
Words merge_slowly(std::string_view word,
                   const std::vector<std::pair<std::string, std::string>>& merges) {
  Words symbols;
  for (const char letter : word) symbols.emplace_back(1, letter);
  for (size_t rank = 0; rank < merges.size();) {
    const auto left = std::ranges::adjacent_find(symbols, [&](const auto& a, const auto& b) {
      return a == merges[rank].first && b == merges[rank].second;
    });
    rank = left == symbols.end() ? rank + 1 : 0;
    if (left == symbols.end()) continue;
    *left += left[1];
    symbols.erase(left + 1);
  }
  return symbols;
}

TEST(Bpe, MergesTheLowestRankFirstInWordsOfAnyLength) {
  // Some merges outrank those that make their parts.
  const std::vector<std::pair<std::string, std::string>> merges = {
      {"ab", "a"}, {"b", "b"}, {"a", "b"}, {"aa", "aa"}, {"a", "a"}, {"bb", "ab"}};
  ToyTokenizer toy;
  for (const auto& [left, right] : merges) toy.merge(left, right);
  const auto tokenizer = toy.load();
  for (size_t trial = 0; trial <= 200; ++trial) {
    const Random random(trial, "word");
    const size_t length = trial < 200 ? trial % 40 : 4200;
    std::string word;
    while (word.size() < length)
      word += "aabbcde"[random.bits(word.size()) % (length < 40 ? 4 : 7)];
    const auto expected = merge_slowly(word, merges);
    EXPECT_EQ(pieces(*tokenizer, word), expected);
    EXPECT_EQ(pieces(*tokenizer, word), expected) << "from the cache";
  }
}

TEST(Bpe, AMergeMayReachFurtherThanAWindow) {
  // Each rank takes the next letter to the left, so the last letter decides all tokens.
  ToyTokenizer toy;
  std::string word = "b";
  for (; word.size() < 1500; word.insert(0, "a")) toy.merge("a", word);
  EXPECT_EQ(pieces(*toy.merge("a", "a").load(), "aa" + word), (Words{"aa", word}));
}

TEST(Tokenizers, AHugeRunOfOneCharacterExhaustsNoLimit) {
  const auto tokenizer = ToyTokenizer().merge("a", "a").merge("aa", "aa").load();
  EXPECT_EQ(encode(*tokenizer, std::string(1'000'000, 'a')), Ids(250'000, 257));
  for (const char character : {' ', '\n', '7', '!'}) {
    EXPECT_EQ(encode(*tokenizer, std::string(1'000'000, character)), Ids(1'000'000, character));
  }
}

TEST(Bpe, TokenizersAndThreadsDoNotShareCachedWords) {
  const auto left = ToyTokenizer().merge("a", "b").load();
  const auto right = ToyTokenizer().merge("b", "c").load();
  const auto alternate = [&] {
    for (int round = 0; round < 200; ++round) {
      EXPECT_EQ(pieces(*left, "abc"), (Words{"ab", "c"}));
      EXPECT_EQ(pieces(*right, "abc"), (Words{"a", "bc"}));
    }
  };
  std::thread other(alternate);
  alternate();
  other.join();
}

TEST(Bpe, ReadsMergesAsPairsAndModelsWithNoType) {
  auto toy = ToyTokenizer().word("ab").set("/model/merges", R"([["a", "b"]])");
  toy.json["model"].erase("type");
  EXPECT_EQ(pieces(*toy.load(), "abc"), (Words{"ab", "c"}));
}

TEST(Bpe, IgnoreMergesTakesAWholeWordFromTheVocabulary) {
  auto toy = ToyTokenizer().merge("a", "b").word(" abc");
  EXPECT_EQ(pieces(*toy.load(), " abc"), (Words{" ", "ab", "c"}));
  EXPECT_EQ(pieces(*toy.set("/model/ignore_merges", "true").load(), " abc abd"),
            (Words{" abc", " ", "ab", "d"}));
}

TEST(Bpe, AByteWithNoTokenIsDroppedOrUnknown) {
  auto toy = ToyTokenizer().merge("a", "b");
  toy.json["model"]["vocab"].erase("x");
  EXPECT_EQ(pieces(*toy.load(), "axxb"), Words{"ab"});
  EXPECT_EQ(round_trip(*toy.set("/model/unk_token", R"("?")").load(), "axxb"), "a??b");
  EXPECT_EQ(round_trip(*toy.set("/model/fuse_unk", "true").load(), "axxb"), "a?b");
}

TEST(Tokenizers, BytesThatAreNotUtf8ComeBackAsTheyWere) {
  const auto tokenizer = ToyTokenizer().set("/normalizer", R"({"type": "NFC"})").load();
  EXPECT_EQ(round_trip(*tokenizer, "a\xFF é\xE2\x82"), "a\xFF é\xE2\x82");
}

TEST(Tokenizers, StoredTruncationAndPaddingAreIgnored) {
  const auto tokenizer = ToyTokenizer()
                             .set("/truncation", R"({"max_length": 128})")
                             .set("/padding", R"({"strategy": {"Fixed": 128}, "pad_id": 0})")
                             .load();
  EXPECT_EQ(encode(*tokenizer, std::string(200, 'a')).size(), 200);
  EXPECT_EQ(encode(*tokenizer, "a").size(), 1);
}

TEST(AddedTokens, TheLeftmostLongestWinsAndFlagsApply) {
  const auto tokenizer = ToyTokenizer()
                             .add("<a>")
                             .add("<a>é")
                             .add("<l>", {"lstrip"})
                             .add("<r>", {"rstrip"})
                             .add("ww", {"single_word"})
                             .load();
  EXPECT_EQ(pieces(*tokenizer, "<<a>é <a> "), (Words{"<", "<a>é", " ", "<a>", " "}));
  EXPECT_EQ(pieces(*tokenizer, "x \u3000<l> <r> \ny"), (Words{"x", "<l>", " ", "<r>", "y"}));
  EXPECT_EQ(encode(*tokenizer, "ww.ww_ aww"), (Ids{260, '.', 'w', 'w', '_', ' ', 'a', 'w', 'w'}));
}

TEST(AddedTokens, OnlyNormalizedOnesAreFoundInNormalizedText) {
  const auto tokenizer = ToyTokenizer()
                             .set("/normalizer", R"({"type": "Lowercase"})")
                             .add("AB", {"normalized"})
                             .add("cd")
                             .load();
  EXPECT_EQ(encode(*tokenizer, "aBCDcd"), (Ids{256, 'c', 'd', 257}));
  EXPECT_EQ(tokenizer->decode(Ids{256}), "ab");
}

TEST(Normalizers, EachRewritesAsItsNameSays) {
  const auto normalized = [](std::string_view normalizer, std::string_view text) {
    return round_trip(*ToyTokenizer().set("/normalizer", normalizer).load(), text);
  };
  EXPECT_EQ(normalized(R"({"type": "NFC"})", "xe\u0301 s\u0307\u0323 ﬁ"), "x\u00E9 \u1E69 ﬁ");
  EXPECT_EQ(normalized(R"({"type": "NFD"})", "\u00E9 ﬁ"), "e\u0301 ﬁ");
  EXPECT_EQ(normalized(R"({"type": "NFKC"})", "e\u0301 ﬁ"), "\u00E9 fi");
  EXPECT_EQ(normalized(R"({"type": "NFKD"})", "\u00E9 ﬁ"), "e\u0301 fi");
  EXPECT_EQ(normalized(R"({"type": "Sequence", "normalizers": [
                {"type": "Strip", "strip_left": true, "strip_right": false},
                {"type": "Lowercase"},
                {"type": "Replace", "pattern": {"String": "."}, "content": "!"}]})",
                       " \tÄİ. "),
            "äi\u0307! ");
}

Words split(const std::string& definition, std::string_view text) {
  simdjson::dom::parser parser;
  Words words;
  PreTokenizer(Node(parser.parse(definition).value(), "test"))
      .split({text}, [&](const Piece& word) { words.emplace_back(word.text); });
  return words;
}

Words split_by(const std::string& regex, const std::string& behavior, std::string_view text,
               bool invert = false) {
  const Json definition = {{"type", "Split"},
                           {"pattern", {{"Regex", regex}}},
                           {"behavior", behavior},
                           {"invert", invert}};
  return split(definition.dump(), text);
}

TEST(PreTokenizers, SplitHasAllFiveBehaviors) {
  EXPECT_EQ(split_by("-", "Removed", "a-b--c"), (Words{"a", "b", "c"}));
  EXPECT_EQ(split_by("-", "Removed", "a-b--c", /*invert=*/true), (Words{"-", "-", "-"}));
  EXPECT_EQ(split_by("-", "Isolated", "a-b--c"), (Words{"a", "-", "b", "-", "-", "c"}));
  EXPECT_EQ(split_by("-", "MergedWithPrevious", "a-b--c"), (Words{"a-", "b-", "-", "c"}));
  EXPECT_EQ(split_by("-", "MergedWithNext", "a-b--c"), (Words{"a", "-b", "-", "-c"}));
  EXPECT_EQ(split_by("-", "Contiguous", "a-b--c"), (Words{"a", "-", "b", "--", "c"}));
}

TEST(PreTokenizers, PatternsMeanWhatTheyDoInOniguruma) {
  EXPECT_EQ(split_by(R"(\s)", "Removed", "a\u180Eb\u00A0c"), (Words{"a\u180Eb", "c"}));
  EXPECT_EQ(split_by("[a[bc]]+", "Removed", "xabcy]"), (Words{"x", "y]"}));
  EXPECT_EQ(split_by("x*", "Isolated", "éxxa"), (Words{"é", "xx", "a"}));
  EXPECT_THAT([] { split_by("[a-z&&[^b]]", "Removed", "a"); }, refuses("intersections"));
  EXPECT_THAT([] { split_by("(", "Removed", "a"); }, refuses("pattern", "parenthesis"));
}

TEST(PreTokenizers, ByteLevelCutsAsGpt2AndStepsChain) {
  EXPECT_EQ(split(R"({"type": "ByteLevel", "add_prefix_space": true})", "it's  42!\n"),
            (Words{" it", "'s", " ", " 42", "!", "\n"}));
  EXPECT_EQ(split(R"({"type": "Sequence", "pretokenizers": [
                {"type": "WhitespaceSplit"}, {"type": "Punctuation"},
                {"type": "Digits", "individual_digits": true}]})",
                  "a12 b$c"),
            (Words{"a", "1", "2", "b", "$", "c"}));
}

TEST(PreTokenizers, StepsAfterByteLevelSeeItsAlphabet) {
  EXPECT_EQ(split(R"({"type": "Sequence", "pretokenizers": [
                {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false},
                {"type": "Split", "pattern": {"String": "Ġ"}, "behavior": "MergedWithNext"}]})",
                  "é b"),
            (Words{"Ã©", "Ġb"}));
}

ToyTokenizer with_markers() {
  return ToyTokenizer().add("<s>", {"special"}).add("</s>", {"special"}).add("<x>", {"special"});
}

TEST(Markers, ComeFromTheFirstFileThatNamesThem) {
  const auto toy = with_markers();
  EXPECT_EQ(toy.load()->bos(), 256);
  EXPECT_EQ(toy.load()->eos(), 257);
  EXPECT_EQ(toy.load({{"config.json", R"({"eos_token_id": [258, 257]})"}})->eos(), 258);
  EXPECT_EQ(toy.load({{"config.json", R"({"eos_token_id": 2})"}})->eos(), 257);
  const auto named = toy.load({
      {"tokenizer_config.json", R"({"bos_token": null, "eos_token": "<s>"})"},
      {"special_tokens_map.json", R"({"eos_token": "<x>"})"},
      {"config.json", R"({"bos_token_id": 258})"},
  });
  EXPECT_EQ(named->bos(), std::nullopt);
  EXPECT_EQ(named->eos(), 256);
  EXPECT_EQ(toy.load({{"special_tokens_map.json", R"({"eos_token": {"content": "<x>"}})"}})->eos(),
            258);
  EXPECT_EQ(ToyTokenizer().load()->eos(), std::nullopt);
  EXPECT_THAT(([&] { toy.load({{"tokenizer_config.json", R"({"eos_token": "<y>"})"}}); }),
              refuses("tokenizer_config.json", "<y>"));
}

TEST(Tokenizers, SavingKeepsMarkersAndTemplateAfterTheSourceIsGone) {
  const auto original = with_markers().load({
      {"tokenizer_config.json", R"({"tokenizer_class": "GPT2Tokenizer", "pad_token": "<s>"})"},
      {"config.json", R"({"eos_token_id": 258})"},
      {"chat_template.jinja", "{{ messages }}"},
  });
  const Scratch scratch;
  original->save(scratch.path());
  EXPECT_EQ(load_tokenizer(scratch.path().string())->eos(), 258);
  EXPECT_EQ(read_file(scratch.path() / "chat_template.jinja"), "{{ messages }}");
  const Json config = read_json_object(scratch.path() / "tokenizer_config.json");
  EXPECT_EQ(config.at("tokenizer_class"), "PreTrainedTokenizerFast");
  EXPECT_EQ(config.at("pad_token"), "<s>");
}

TEST(Tokenizers, SavingWithAnotherTemplateLeavesNoOlderOne) {
  const auto original = with_markers().load({{"tokenizer_config.json", R"({
    "pad_token": {"content": "<x>"},
    "chat_template": [{"name": "tools", "template": "other"}, {"name": "default", "template": "old"}]
  })"}});
  EXPECT_EQ(original->chat_template(), "old");
  EXPECT_EQ(original->named_tokens(),
            (std::map<std::string, std::string>{
                {"bos_token", "<s>"}, {"eos_token", "</s>"}, {"pad_token", "<x>"}}));
  const Scratch scratch;
  original->save_with_template(scratch.path(), "new");
  const auto loaded = load_tokenizer(scratch.path().string());
  EXPECT_EQ(loaded->chat_template(), "new");
  EXPECT_EQ(loaded->fingerprint(), original->fingerprint());
  EXPECT_FALSE(
      read_json_object(scratch.path() / "tokenizer_config.json").contains("chat_template"));
}

TEST(Tokenizers, TheFingerprintFollowsTokensAndMarkers) {
  const auto plain = with_markers().load()->fingerprint();
  EXPECT_NE(with_markers().merge("a", "b").load()->fingerprint(), plain);
  EXPECT_NE(with_markers().load({{"config.json", R"({"eos_token_id": 258})"}})->fingerprint(),
            plain);
}

TEST(Tokenizers, AnAddedTokenAfterSixteenBitsOfIdsCountsInTheSize) {
  ToyTokenizer toy;
  for (int id = 256; id < 65'536; ++id) toy.word(fmt::format("w{}", id));
  const auto tokenizer = toy.add("<x>").load();
  EXPECT_EQ(tokenizer->size(), 65'537);
  EXPECT_EQ(encode(*tokenizer, "<x>"), Ids{65'536});
  EXPECT_EQ(tokenizer->id_of("<x>"), 65'536);
  EXPECT_TRUE(tokenizer->is_added(65'536));
  EXPECT_FALSE(tokenizer->is_added(65'535));
}

/// As Llama 2's, with the ids <unk> 0, </s> 1, ▁ 2, a 3, ▁a 4, <0xC3> 5, <0xA9> 6.
std::shared_ptr<const Tokenizer> llama_like() {
  return make_pipeline({.definition = R"({
    "added_tokens": [{"content": "</s>", "special": true}],
    "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "Prepend", "prepend": "▁"},
      {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
      {"type": "ByteFallback"}, {"type": "Fuse"},
      {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
    "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
      "vocab": {"<unk>": 0, "</s>": 1, "▁": 2, "a": 3, "▁a": 4, "<0xC3>": 5, "<0xA9>": 6},
      "merges": ["▁ a"]}})"});
}

TEST(Tokenizers, TextBesideASpecialTokenGetsItsOwnSpace) {
  EXPECT_EQ(encode(*llama_like(), "a</s>a"), (Ids{4, 1, 4}));
}

TEST(Tokenizers, ExtentsAreTheBytesThatTokensCameFrom) {
  Ids ids;
  std::vector<Extent> extents;
  llama_like()->encode_with_extents("é a</s>axya", ids, extents);
  EXPECT_EQ(ids, (Ids{2, 5, 6, 4, 1, 4, 0, 3}));
  EXPECT_EQ(extents, (std::vector<Extent>{
                         {0, 0}, {0, 2}, {0, 2}, {2, 4}, {4, 8}, {8, 9}, {9, 11}, {11, 12}}));
}

TEST(Tokenizers, DecodingUndoesSpacesAndBytesAndSkipsSpareIds) {
  const auto llama = llama_like();
  EXPECT_EQ(llama->decode(Ids{4, 5, 6, 99, -1, 4, 5, 1}), "aé a\uFFFD</s>");
  EXPECT_EQ(pieces(*llama, "aé"), (Words{" a", "\xC3", "\xA9"}));
  EXPECT_TRUE(llama->strips_first_space());
  const auto bytes = load_tokenizer("bytes");
  EXPECT_EQ(bytes->decode(Ids{' ', 0xE2, 0x82, 'a', 300, 256}), " \uFFFDa<|endoftext|>");
  EXPECT_FALSE(bytes->strips_first_space());
}

auto loading_with(const char* pointer, const char* value) {
  return [=] { ToyTokenizer().set(pointer, value).load(); };
}

TEST(Tokenizers, WhatIsNotSupportedIsRefusedByName) {
  for (const char* type : {"/model/type", "/normalizer/type", "/pre_tokenizer/type",
                           "/decoder/type", "/post_processor/type"}) {
    EXPECT_THAT(loading_with(type, R"("Novel")"),
                refuses("tokenizer.json", "Novel is not supported"));
  }
  EXPECT_THAT(loading_with("/model/dropout", "0.1"), refuses("dropout"));
}

TEST(Tokenizers, AHostileFileIsRefused) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_THAT([&] { make_pipeline({.definition = deep}); }, refuses("not valid JSON"));
  EXPECT_THAT(([&] { ToyTokenizer().load({{"tokenizer_config.json", "{\"a\":" + deep + "}"}}); }),
              refuses("tokenizer_config.json", "nests deeper"));
  EXPECT_THAT(loading_with("/model/vocab/a", "16000000"), refuses("model.vocab", "16000000"));
  EXPECT_THAT(loading_with("/model", R"({"vocab": [["a", 0]], "unk_id": 1})"), refuses("unk_id"));
  EXPECT_THAT([] { split_by("(a+)+$", "Isolated", "b"); }, refuses("pattern", "limit"));
  for (const char* table : {"not base64", "AA==", "/////w==", "BAAAAP////8A"}) {
    const Json normalizer = {{"type", "Precompiled"}, {"precompiled_charsmap", table}};
    EXPECT_THAT(loading_with("/normalizer", normalizer.dump().c_str()),
                refuses("precompiled_charsmap"));
  }
  const Json doubling = {{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aa"}};
  const Json bomb = {{"type", "Sequence"}, {"normalizers", std::vector(60, doubling)}};
  EXPECT_THAT([&] { encode(*ToyTokenizer().set("/normalizer", bomb.dump()).load(), "a"); },
              refuses("normalizer", "times as long"));
}

TEST(Tokenizers, ABrokenOrMissingFileIsAnInputError) {
  EXPECT_THAT(loading_with("/model/merges", R"(["a b"])"), refuses("model.merges", "\"ab\""));
  EXPECT_THAT(loading_with("/model/merges", "[3]"), refuses("merge 0", "not a pair"));
  EXPECT_THAT(loading_with("/model/vocab/a", "4000000000"), refuses("model.vocab", "4000000000"));
  EXPECT_THAT(loading_with("/added_tokens", "[{}]"), refuses("added_tokens.0", "content"));
  const Scratch scratch;
  const auto loading = [](const fs::path& path) {
    return [path] { load_tokenizer(path.string()); };
  };
  EXPECT_THAT(loading(scratch.path() / "absent"), refuses("absent", "no such file"));
  EXPECT_THAT(loading(scratch.path()), refuses("no tokenizer.json"));
  EXPECT_THAT(loading(scratch.write("cut.json", "{\"model\": {")), refuses("not valid JSON"));
  EXPECT_THAT(loading(scratch.write("tokenizer.model", "x")), refuses("SentencePiece"));
}

struct Published {
  const char* name;
  int64_t size;
  TokenId eos;
};

class PublishedTokenizers : public testing::TestWithParam<Published> {};

TEST_P(PublishedTokenizers, GiveTheIdsOfTheTokenizersLibrary) {
  const fs::path shared = INGOT_SOURCE_DIR "/../shared";
  const std::string name = GetParam().name;
  std::ifstream texts(shared / "reference/tokenize/texts.jsonl");
  std::ifstream expected(shared / "reference/tokenize" / (name + ".ids.jsonl"));
  if (!texts) GTEST_SKIP() << "no reference data in " << shared;

  const auto tokenizer = load_tokenizer((shared / "data/tokenizers" / name).string());
  EXPECT_EQ(tokenizer->size(), GetParam().size);
  EXPECT_EQ(tokenizer->eos(), GetParam().eos);
  int rows = 0;
  for (std::string text, ids; std::getline(texts, text) && std::getline(expected, ids); ++rows) {
    EXPECT_EQ(encode(*tokenizer, Json::parse(text).at("text").get<std::string>()),
              Json::parse(ids).get<Ids>())
        << text;
  }
  EXPECT_EQ(rows, 150);
}

#ifdef INGOT_SENTENCEPIECE
TEST(SentencePiece, MatchesControlPiecesInChatsAndAddedTokensEverywhere) {
  const fs::path model = INGOT_SOURCE_DIR "/../shared/data/tokenizers/tinyllama/tokenizer.model";
  if (!fs::exists(model)) GTEST_SKIP() << "no " << model;
  const Scratch scratch;
  scratch.write("tokenizer.model", read_file(model));
  scratch.write("added_tokens.json", R"({"<|im_end|>": 32000})");
  load_tokenizer(scratch.path().string())->save(scratch.path() / "saved");
  const auto tokenizer = load_tokenizer((scratch.path() / "saved").string());
  EXPECT_EQ(pieces(*tokenizer, "a</s><|im_end|>"), (Words{" a", "</", "s", ">", "<|im_end|>"}));
  Ids ids;
  std::vector<Extent> extents;
  tokenizer->encode_with_extents("a\n</s>", ids, extents);
  EXPECT_EQ(ids, (Ids{263, 13, 2}));
  EXPECT_EQ(extents, (std::vector<Extent>{{0, 1}, {1, 2}, {2, 6}}));
  EXPECT_TRUE(tokenizer->adds_bos());
}
#endif

INSTANTIATE_TEST_SUITE_P(
    Shared, PublishedTokenizers,
    testing::Values(Published{"gpt2", 50257, 50256}, Published{"olmo2", 100278, 100257},
                    Published{"smollm2", 49153, 2}, Published{"tinyllama", 32000, 2},
                    Published{"german-sp-bpe", 32768, 2}, Published{"t5-unigram", 32100, 1}),
    [](const auto& test) {
      return std::string(test.param.name, std::strcspn(test.param.name, "-"));
    });

}  // namespace
}  // namespace ingot::text
