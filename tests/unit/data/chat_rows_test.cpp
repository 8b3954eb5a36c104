#include <set>

#include "data/fixture.h"
#include "data/prepare.h"
#include "data/shards.h"
#include "data/show.h"

namespace ingot::data {
namespace {

constexpr int32_t kNo = kIgnored;

/// Turns go to the user and the assistant in turn.
std::string chat(const Strings& turns) {
  Json messages = Json::array();
  for (const auto& turn : turns) {
    messages.push_back(
        {{"role", messages.size() % 2 == 0 ? "user" : "assistant"}, {"content", turn}});
  }
  return json_line({{"messages", messages}});
}

std::string many_chats(int count) {
  std::string lines;
  for (const auto& text : numbered_texts(count)) lines += chat({"q", text});
  return lines;
}

/// A turn is its role's first letter, its text, and the end-of-text token.
class ChatRows : public Data {
 protected:
  ChatRows() {
    config.chat_template = scratch.write("t.jinja", R"({% for m in messages -%}
      {{ raise_exception('no shouting') if m.content == '!' }}{{ m.role[0] + m.content + eos_token }}
      {%- endfor %})");
  }

  /// The text of each chat in an epoch.
  std::vector<std::string> chats_in(const Mixture& rows, int64_t epoch) const {
    const int64_t count = rows.count_rows_per_epoch();
    const Batch batch = read(rows, epoch * count, count);
    Strings chats;
    for (size_t at = 0; at < batch.inputs.size(); ++at) {
      if (batch.positions[at] == 1) chats.emplace_back();
      if (batch.targets[at] != kNo) chats.back() += tokenizer->bytes_of(batch.targets[at]);
    }
    return chats;
  }
};

TEST_F(ChatRows, PackedChatsShareNoTargetOrPositionAndPaddingCountsNothing) {
  const auto rows = open("a.jsonl", chat({"q", "x"}) + chat({"r", "y"})).train_rows(14, 0);
  const Batch row = read(rows, 0, 1);
  EXPECT_EQ(row.inputs,
            (Ids{'u', 'q', kEnd, 'a', 'x', kEnd, 'u', 'r', kEnd, 'a', 'y', kEnd, 0, 0}));
  EXPECT_EQ(row.targets,
            (Ids{kNo, kNo, kNo, 'x', kEnd, kNo, kNo, kNo, kNo, 'y', kEnd, kNo, kNo, kNo}));
  EXPECT_EQ(row.positions, (Ids{0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5, 0, 0}));
  const Json shown = describe_row(row, tokenizer.get());
  EXPECT_EQ(shown["documents"], (Ids{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, -1, -1}));
  EXPECT_THAT(shown["text"].get<std::string>(), testing::EndsWith("ay<|endoftext|>"));
}

TEST_F(ChatRows, LossOnAllCountsEveryRealTokenEvenOneWithThePaddingId) {
  config.loss_on = LossOn::kAll;
  config.pack = false;
  const auto rows = open("a.jsonl", chat({{'\0'}}) + chat({"r"})).train_rows(6, 0);
  EXPECT_EQ(read(rows, 0, 2).targets,
            (Ids{0, kEnd, kNo, kNo, kNo, kNo, 'r', kEnd, kNo, kNo, kNo, kNo}));
}

TEST_F(ChatRows, ACutChatKeepsItsSurvivingTargetsAndOneWithNoneIsDropped) {
  const auto dataset =
      open("a.jsonl", chat({"long question", "x"}) + chat({"q", "xyz"}) + chat({"q"}));
  EXPECT_THAT(
      warnings_of([&] { dataset.train_rows(5, 0); }),
      testing::AllOf(HasSubstr("1 of 3 chats"), HasSubstr("truncated"), HasSubstr("2 of 3 chats")));
  const auto rows = dataset.train_rows(5, 0);
  EXPECT_THAT(rows.summary().front(), HasSubstr("(1 truncated, 2 dropped)"));
  EXPECT_EQ(rows.rows_per_epoch(), 1);
  EXPECT_EQ(read(rows, 0, 1).targets, (Ids{kNo, kNo, kNo, 'x', 'y'}));
  EXPECT_THAT([&] { dataset.train_rows(3, 0); }, refuses("train.seq_len", "nothing is left"));
}

TEST_F(ChatRows, ARowThatTheTemplateRefusesIsNamedOrSkippedCachedOrNot) {
  const auto lines = many_chats(100) + "\n" + chat({"!", "x"}) + many_chats(100);
  EXPECT_THAT(opening("a.jsonl", lines), refuses("a.jsonl:102", "no shouting"));
  stream();
  config.skip_bad_rows = true;
  EXPECT_EQ(Loader(open().train_rows(64, 0), {300, 300}).next()->metrics["data/bad_rows"], 1);
  config.skip_bad_rows = false;
  EXPECT_THAT([&] { open().train_rows(64, 0).count_rows_per_epoch(); },
              refuses("a.jsonl:102", "no shouting"));
}

TEST_F(ChatRows, EachEpochHasEachChatOnceInANewOrderAndPacksTightly) {
  const auto in_order = chats_in(open("a.jsonl", many_chats(300)).train_rows(128, 0), 0);
  ASSERT_EQ(in_order.size(), 300);
  EXPECT_EQ(in_order[0], "text 0 <|endoftext|>");
  config.shuffle = true;
  const auto dataset = open();
  const auto rows = dataset.train_rows(128, 0);
  EXPECT_GT(dataset.train_tokens(), 0.97 * 129 * rows.rows_per_epoch());
  EXPECT_THAT(
      chats_in(rows, 0),
      testing::WhenSorted(testing::ElementsAreArray(std::set(in_order.begin(), in_order.end()))));
  EXPECT_TRUE(std::ranges::is_permutation(chats_in(rows, 1), in_order));
  EXPECT_NE(chats_in(rows, 1), chats_in(rows, 0));
  stream();
  config.shuffle_rows = 10;
  EXPECT_TRUE(std::ranges::is_permutation(chats_in(open().train_rows(128, 0), 0), in_order));
}

TEST_F(ChatRows, ValidationKeepsOutWholeChatsWithTheSameTargets) {
  config.pack = false;
  const Batch all = read(open("a.jsonl", many_chats(100)).train_rows(64, 0), 95, 5);
  config.valid = {};
  const auto dataset = open();
  EXPECT_EQ(dataset.train_rows(64, 0).rows_per_epoch(), 95);
  EXPECT_EQ(dataset.valid_rows(64, 99).at(0)->read(0, 5).targets, all.targets);
  EXPECT_FALSE(open("a.jsonl", many_chats(20)).valid_rows(64, 99).empty());
  EXPECT_TRUE(open("a.jsonl", many_chats(19)).valid_rows(64, 99).empty());
}

TEST_F(ChatRows, TokenizedRowsCountWhatTheirMaskSaysAndGoInNaturalOrder) {
  tokenizer = nullptr;
  config.chat_template.reset();
  scratch.write("set/10.jsonl", R"({"input_ids": [5, 6, 7, 8], "attention_mask": [1, 1, 1, 1]})");
  scratch.write("set/2.jsonl", R"({"input_ids": [1, 2, 3, 0], "attention_mask": [0, 1, 1, 0]})");
  const Batch batch = read(open_at(scratch.path() / "set").train_rows(3, 0), 0, 2);
  EXPECT_EQ(batch.targets, (Ids{2, 3, kNo, 6, 7, 8}));
  EXPECT_EQ(batch.positions, (Ids{0, 1, 2, 0, 1, 2}));
  vocab_size = 8;
  EXPECT_THAT([&] { open(); }, refuses("10.jsonl:1", "offset 3", "id 8"));
}

class Prepared : public ChatRows {
 protected:
  void prepare_from(const std::string& name, const std::string& bytes) {
    config.train = Sources::of({scratch.write(name, bytes)});
    prepare(Catalog(config), tokenizer, folder);
  }

  fs::path folder = scratch.path() / "prepared";
};

TEST_F(Prepared, ShardsGiveTheRowsOfTheirSource) {
  config.window_bytes = 1024;
  config.attend = Attend::kDocument;
  config.shuffle = true;
  std::string words;
  while (words.size() < 9000) words += fmt::format("word {} ", words.size());
  for (const auto& [name, bytes] :
       {std::pair{"a.jsonl", json_lines(numbered_texts(200)) + json_lines({""})},
        {"a.txt", words},
        {"chats.jsonl", many_chats(200)}}) {
    prepare_from(name, bytes);
    const auto original = open();
    const auto shards = open_at(folder);
    const Batch want = read(original.train_rows(64, 0), 0, 300);
    const Batch got = read(shards.train_rows(64, 0), 0, 300);
    EXPECT_EQ(std::tie(got.inputs, got.targets, got.positions),
              std::tie(want.inputs, want.targets, want.positions));
    EXPECT_EQ(shards.chat_style(), original.chat_style());
  }
}

TEST_F(Prepared, AnIdPast16BitsSurvives) {
  const Block block{.ids = {1, 65536}, .ends = {2}};
  EXPECT_EQ(Block::from_bytes(block.to_bytes()).value().ids, block.ids);
  EXPECT_EQ(block.to_bytes().size() - Block({1, 65535}, {}, {2}).to_bytes().size(), 4);
}

TEST_F(Prepared, ManyShardsReadAsOne) {
  fs::create_directory(folder);
  ShardWriter writer(folder, ShardOrigin::of(*tokenizer, std::nullopt), /*shard_bytes=*/1);
  writer.add({.ids = {1, 2}, .ends = {2}, .closes = false});
  writer.add({.ids = {3, 4, 5}, .ends = {1, 3}, .opens = false});
  writer.finish();
  config.attend = Attend::kDocument;
  EXPECT_TRUE(fs::exists(folder / "000001.shard"));
  EXPECT_EQ(read(open_at(folder).train_rows(4, 0), 0, 1).positions, (Ids{0, 1, 2, 0}));
}

TEST_F(Prepared, AnotherTokenizerIsRefusedButAddedTokensAreNot) {
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).load();
  prepare_from("a.txt", "some text");
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).add("<pad>").load();
  EXPECT_EQ(open_at(folder).train_tokens(), 10);
  tokenizer = text::load_tokenizer("bytes");
  EXPECT_THAT([&] { open(); }, refuses("tokenizer", "000000.shard", "another tokenizer"));
}

TEST_F(Prepared, ADamagedShardIsRefused) {
  prepare_from("a.txt", "some text");
  const auto whole = read_file(folder / "000000.shard");
  for (size_t length = 0; length + 1 < whole.size(); ++length) {
    EXPECT_THAT(opening("cut.shard", whole.substr(0, length)), refuses("cut.shard", "damaged"));
  }
  auto flipped = whole;
  flipped[62] ^= 1;
  EXPECT_THAT(opening("flipped.shard", flipped), refuses("damaged"));
}

TEST_F(Prepared, NothingIsLostWhenItFails) {
  prepare_from("a.txt", "some text");
  EXPECT_THAT([&] { prepare_from("b.jsonl", json_lines({"a"}) + "{broken"); },
              refuses("b.jsonl:2"));
  EXPECT_EQ(open_at(folder).train_tokens(), 10);
  scratch.write("prepared/notes.txt", "mine");
  EXPECT_THAT([&] { prepare_from("a.txt", "other"); }, refuses("would be lost"));
}

}  // namespace
}  // namespace ingot::data
