#include <set>

#include "data/fixture.h"

namespace ingot::data {
namespace {

std::string llmc(const Ids& ids, int32_t magic = 20240520, int32_t version = 1, int width = 2) {
  Ids header = {magic, version, static_cast<int32_t>(ids.size())};
  header.resize(256);
  return packed(header, 4) + packed(ids, width);
}

using TokenData = Data;
using TextData = Data;
using ValidationData = Data;

TEST_F(TokenData, EveryFormatGivesTheSameIds) {
  const Ids ids = {1, 127, 0, 5, 99};
  for (const char* type : {"|u1", "|i1", "<u2", ">u2", "<i2", "<u4", ">i4", "<i8", ">u8"}) {
    EXPECT_EQ(tokens_of(open("a.npy", npy(ids, type))), ids) << type;
  }
  EXPECT_EQ(tokens_of(open("a.bin", packed({65535, 7, 300}, 2))), (Ids{65535, 7, 300}));
  EXPECT_EQ(tokens_of(open("a.bin", llmc(ids))), ids);
  const auto wide = open("a.bin", llmc({128000, 3}, 20240801, 7, 4));
  EXPECT_EQ(tokens_of(wide), (Ids{128000, 3}));
  EXPECT_EQ(wide.largest_id(), 128000);
}

TEST_F(TokenData, AFileCutAnywhereIsRefused) {
  const auto whole = npy({1, 2, 3});
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(opening("a.npy", whole.substr(0, length)),
                refuses("a.npy", length < 6 ? "header" : "truncated"));
  }
  EXPECT_THAT(opening("a.bin", llmc({1, 2, 3}).substr(0, 1028)), refuses("truncated", "3 tokens"));
  EXPECT_THAT(opening("a.bin", llmc({1, 2, 3}).substr(0, 500)), refuses("truncated"));
  EXPECT_THAT(opening("a.bin", "abcde"), refuses("truncated"));
}

TEST_F(TokenData, WhatIsNotARowOfIdsIsRefused) {
  EXPECT_THAT(opening("a.npy", npy({1, 2}, "<f4")), refuses("<f4"));
  EXPECT_THAT(opening("a.npy", npy({1, 2}, "<i4", "1, 2")), refuses("(1, 2)", "one dimension"));
  EXPECT_THAT(opening("a.npy", npy({1, 2}) + "more"), refuses("too long"));
  EXPECT_THAT(opening("a.bin", llmc({1, 2}, 20240520, 9)), refuses("version 9"));
  EXPECT_THAT(opening("a.bin", packed(count_up(0, 100), 4)), refuses("16-bit"));
}

TEST_F(TokenData, RowsShareOneTokenAndNeverSpanTwoFiles) {
  scratch.write("1.npy", npy(count_up(0, 9)));
  scratch.write("2.npy", npy({50, 51}));
  scratch.write("3.bin", packed(count_up(100, 4), 2));
  const auto rows = open_folder().train_rows(3, 0);
  EXPECT_EQ(rows.rows_per_epoch(), 3);
  const Batch batch = read(rows, 1, 3);
  EXPECT_EQ(batch.rows, 3);
  EXPECT_EQ(batch.inputs, (Ids{3, 4, 5, 100, 101, 102, 0, 1, 2}));
  EXPECT_EQ(batch.targets, (Ids{4, 5, 6, 101, 102, 103, 1, 2, 3}));
  EXPECT_EQ(batch.positions, (Ids{0, 1, 2, 0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(batch.counted_targets(), 9);
}

TEST_F(TokenData, EachShuffledEpochHasEveryRowOnceInANewOrder) {
  config.shuffle = true;
  const auto dataset = open("a.npy", npy(count_up(0, 51)));
  std::set<Ids> orders;
  for (const uint64_t seed : {0, 1}) {
    for (int epoch = 0; epoch < 3; ++epoch) {
      const Ids order = read(dataset.train_rows(1, seed), epoch * 50, 50).inputs;
      EXPECT_TRUE(std::ranges::is_permutation(order, count_up(0, 50)));
      orders.insert(order);
    }
  }
  EXPECT_EQ(orders.size(), 6);
}

TEST_F(TokenData, AnIdOutsideTheVocabularyIsFoundOnOpening) {
  EXPECT_THAT(opening("a.npy", npy({1, -2, 3})), refuses("a.npy", "offset 1", "id -2"));
  EXPECT_THAT(opening("a.npy", npy({1, -1}, "<u4")), refuses("id 4294967295"));
  vocab_size = 300;
  Ids ids(600'000, 299);
  EXPECT_EQ(open("a.npy", npy(ids, "<i8")).largest_id(), 299);
  ids[300'000] = 300;
  ids.back() = 301;
  EXPECT_THAT(opening("a.npy", npy(ids, "<i8")), refuses("offset 300000", "id 300,", "300 ids"));
  validate_on("v.npy", npy({1, 2, 400}));
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("v.npy", "offset 2", "id 400"));
}

TEST_F(TokenData, PositionsRestartAtSeparatorsAndEveryTargetCounts) {
  config.attend = Attend::kDocument;
  const auto file = npy({1, kEnd, 2, 7, kEnd, kEnd, 3, 4, 5});
  const auto rows = [&] { return read(open("a.npy", file).train_rows(4, 0), 0, 2); };
  EXPECT_EQ(rows().positions, (Ids{0, 1, 0, 1, 0, 0, 0, 1}));
  EXPECT_EQ(rows().counted_targets(), 8);
  config.separator_position = SeparatorPosition::kStart;
  EXPECT_EQ(rows().positions, (Ids{0, 0, 1, 2, 0, 0, 1, 2}));
  config.separator = 7;
  EXPECT_EQ(rows().positions, (Ids{0, 1, 2, 0, 0, 1, 2, 3}));
}

TEST_F(TokenData, AttendingByDocumentNeedsAUsableSeparator) {
  config.attend = Attend::kDocument;
  tokenizer = nullptr;
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("data.separator", "end-of-text"));
  config.separator = 9;
  vocab_size = 9;
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("data.separator", "id 9"));
}

TEST_F(TokenData, AFileThatOpensWithTheSeparatorIsWarnedOf) {
  config.attend = Attend::kDocument;
  EXPECT_THAT(warnings_of(opening("a.npy", npy({kEnd, 1, 2}))),
              HasSubstr("separator_position=start"));
  EXPECT_EQ(warnings_of(opening("a.npy", npy({1, 2, kEnd}))), "");
  config.separator_position = SeparatorPosition::kStart;
  EXPECT_EQ(warnings_of(opening("a.npy", npy({kEnd, 1, 2}))), "");
}

TEST_F(TokenData, IgnoredTargetsStayAsInputs) {
  config.ignore_targets = {{"eos"}, {"2"}};
  const Batch batch = read(open("a.npy", npy({1, 2, kEnd, 3, 4})).train_rows(4, 0), 0, 1);
  EXPECT_EQ(batch.inputs, (Ids{1, 2, kEnd, 3}));
  EXPECT_EQ(batch.targets, (Ids{kIgnored, kIgnored, 3, 4}));
  tokenizer = nullptr;
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("data.ignore_targets", "eos"));
}

TEST_F(Data, TooLittleSaysHowManyTokensThereAreAndAreNeeded) {
  EXPECT_THAT([&] { open("a.txt", "one line").train_rows(512, 0); },
              refuses("a.txt", "train.seq_len", "9 tokens", "needs 513"));
  EXPECT_THAT([&] { open("a.npy", npy({1, 2, 3})).train_rows(3, 0); }, refuses("3 tokens"));
  EXPECT_THAT(opening("a.txt", ""), refuses("a.txt", "0 tokens"));
  EXPECT_THAT(opening("a.bin", ""), refuses("a.bin", "0 tokens"));
}

TEST_F(Data, ASourceThatCannotBeUsedIsRefused) {
  tokenizer = nullptr;
  EXPECT_THAT(opening("a.txt", "text"), refuses("a.txt", "no tokenizer"));
  scratch.write("b.npy", npy({1, 2}));
  EXPECT_THAT([&] { open_folder(); }, refuses("a.txt", "b.npy", "mix"));
  tokenizer = text::load_tokenizer("bytes");
  scratch.write("set/1.jsonl", json_lines({"text"}));
  scratch.write("set/2.jsonl", R"({"messages": [{"role": "assistant", "content": "a"}]})");
  EXPECT_THAT([&] { open_at(scratch.path() / "set"); }, refuses("2.jsonl", "chats", "mix"));
}

TEST_F(Data, AKeyWithNothingToActOnIsWarnedOf) {
  const auto warnings_for = [&](const char* name, const std::string& bytes) {
    const auto dataset = open(name, bytes);
    return warnings_of([&] { warn_of_idle_keys(config, dataset.uses()); });
  };
  EXPECT_EQ(warnings_for("a.txt", "text"), "");
  config.separator = 3;
  config.separator_position = SeparatorPosition::kStart;
  config.text_field = "body";
  config.frame = Frame::kBos;
  config.loss_on = LossOn::kAll;
  const auto text = warnings_for("a.npy", npy({1, 2}));
  for (const char* key : {"separator ", "separator_position", "text_field", "frame", "loss_on"}) {
    EXPECT_THAT(text, HasSubstr(fmt::format("data.{}", key)));
  }
}

TEST_F(Data, TheFingerprintFollowsTheTrainingTokens) {
  EXPECT_EQ(open("a.txt", "a\nb").fingerprint(), open("b.txt", "\uFEFFa\r\nb").fingerprint());
  EXPECT_NE(open("a.txt", "a\nb").fingerprint(), open("b.txt", "a\nc").fingerprint());
  const auto whole = open("a.npy", npy({1, 2, 3, 4})).fingerprint();
  EXPECT_EQ(open("b.npy", npy({1, 2, 3, 4})).fingerprint(), whole);
  EXPECT_NE(open("c.npy", npy({1, 2, 3, 5})).fingerprint(), whole);
  keep_out(0.25);
  EXPECT_NE(open("a.npy", npy({1, 2, 3, 4})).fingerprint(), whole);
}

TEST_F(TextData, DocumentsAreFramedAsAsked) {
  const auto framed = [&](Frame frame) {
    config.frame = frame;
    return tokens_of(open("a.jsonl", json_lines({"a", "b"})));
  };
  EXPECT_EQ(framed(Frame::kBoth), (Ids{'a', kEnd, 'b', kEnd}));
  EXPECT_EQ(framed(Frame::kBos), (Ids{kEnd, 'a', kEnd, 'b'}));
  tokenizer = test::ToyTokenizer().add("<s>", {"special"}).add("</s>", {"special"}).load();
  EXPECT_EQ(framed(Frame::kBoth), (Ids{256, 'a', 257, 256, 'b', 257}));
  EXPECT_EQ(framed(Frame::kEos), (Ids{'a', 257, 'b', 257}));
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).load();
  EXPECT_EQ(framed(Frame::kBos), (Ids{256, 'a', 256, 'b'}));
  tokenizer = test::ToyTokenizer().load();
  EXPECT_THAT([&] { framed(Frame::kEos); }, refuses("data.frame"));
}

TEST_F(TextData, EmptyAndNullTextsAreSkippedAndCounted) {
  const auto dataset = open("a.jsonl", json_lines({"", "a", " "}) + "{\"text\": null}\n");
  EXPECT_EQ(tokens_of(dataset), (Ids{'a', kEnd, ' ', kEnd}));
  EXPECT_THAT(dataset.train_rows(1, 0).summary().front(),
              HasSubstr("2 documents (2 empty skipped)"));
}

TEST_F(TextData, AnAddedTokenPast16BitsKeepsItsId) {
  test::ToyTokenizer toy;
  auto& vocab = toy.json["model"]["vocab"];
  for (int id = 256; id < 65536; ++id) vocab[fmt::format("w{}", id)] = id;
  tokenizer = toy.add("</s>", {"special"}).load();
  EXPECT_EQ(tokens_of(open("a.txt", "a")), (Ids{'a', 65536}));
}

TEST_F(TextData, LimitsKeepTheFirstDocumentsAndTheirFirstTokens) {
  config.frame = Frame::kBos;
  config.max_documents = 2;
  config.max_document_tokens = 3;
  EXPECT_EQ(tokens_of(open("a.jsonl", json_lines({"abcd", "", "e", "fg"}))),
            (Ids{kEnd, 'a', 'b', kEnd, 'e'}));
}

TEST_F(TextData, WithoutPackingEachDocumentIsARowCutOrPadded) {
  config.pack = false;
  config.window_bytes = 1024;
  scratch.write("a.txt", "a");
  std::string words;
  while (words.size() < 5000) words += "bc de ";
  scratch.write("b.txt", words);
  const auto rows = open_folder().train_rows(3, 0);
  EXPECT_EQ(rows.rows_per_epoch(), 2);
  EXPECT_EQ(read(rows, 0, 2).targets, (Ids{kEnd, kIgnored, kIgnored, 'c', ' ', 'd'}));
  EXPECT_EQ(read(rows, 0, 2).filled, (Ids{2, 3}));
}

TEST_F(TextData, ABadRowIsRefusedWithItsLineOrSkippedAndCounted) {
  const auto lines = json_lines({"a"}) + "{broken\n" + json_lines({"b"});
  EXPECT_THAT(opening("a.jsonl", lines), refuses("a.jsonl:2"));
  config.skip_bad_rows = true;
  EXPECT_THAT(warnings_of(opening("a.jsonl", lines)), HasSubstr("a.jsonl:2"));
  const auto dataset = open();
  EXPECT_EQ(tokens_of(dataset), (Ids{'a', kEnd, 'b', kEnd}));
  EXPECT_THAT(dataset.train_rows(1, 0).summary().front(), HasSubstr("(1 bad skipped)"));
}

TEST_F(TextData, TheShuffleOfSmallDataDoesNotDependOnItsWindows) {
  config.shuffle = true;
  const Ids inputs =
      read(open("a.jsonl", json_lines(numbered_texts(300))).train_rows(16, 5), 0, 999).inputs;
  EXPECT_NE(read(open().train_rows(16, 6), 0, 999).inputs, inputs);
  config.window_bytes = 1024;
  EXPECT_EQ(read(open().train_rows(16, 5), 0, 999).inputs, inputs);
}

TEST_F(TextData, PositionsFollowTrueDocumentsNotTheEndToken) {
  config.attend = Attend::kDocument;
  const auto rows = open("a.jsonl", json_lines({"a", "b<|endoftext|>c", "de"})).train_rows(4, 0);
  const Batch batch = read(rows, 0, 2);
  EXPECT_EQ(batch.inputs, (Ids{'a', kEnd, 'b', kEnd, 'c', kEnd, 'd', 'e'}));
  EXPECT_EQ(batch.targets, (Ids{kEnd, 'b', kEnd, 'c', kEnd, 'd', 'e', kEnd}));
  EXPECT_EQ(batch.positions, (Ids{0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_EQ(read(rows, 2, 2).inputs, batch.inputs);
}

TEST_F(TextData, ShuffledEpochsMoveBoundariesAndDropNoTokenForGood) {
  config.shuffle = true;
  config.attend = Attend::kDocument;
  const auto rows =
      open("a.jsonl", json_lines({"abcde", "fg", "hijklmnop", "q", "rstuv"})).train_rows(4, 0);
  ASSERT_EQ(rows.rows_per_epoch(), 6);
  std::set<int32_t> targets;
  std::set<int32_t> row_starts;
  std::set<int32_t> after_q;
  for (int epoch = 0; epoch < 100; ++epoch) {
    const Batch batch = read(rows, epoch * 6, 6);
    for (size_t index = 0; index < batch.inputs.size(); ++index) {
      const int32_t input = batch.inputs[index];
      const int32_t target = batch.targets[index];
      const bool opens_row = index % 4 == 0;
      if (target != kEnd) {
        EXPECT_EQ(std::ranges::count(batch.targets, target), 1);
        EXPECT_TRUE(input == kEnd || target == input + 1);
      }
      EXPECT_EQ(batch.positions[index] == 0, opens_row || batch.inputs[index - 1] == kEnd);
      targets.insert(target);
      if (opens_row) row_starts.insert(input);
      if (!opens_row && batch.inputs[index - 1] == 'q') after_q.insert(target);
    }
  }
  EXPECT_EQ(targets.size(), 23);
  EXPECT_EQ(row_starts.size(), 23);
  EXPECT_EQ(after_q, (std::set<int32_t>{'a', 'f', 'h', 'r'}));
}

TEST_F(ValidationData, AFractionOfOneTextIsExactlyItsEndAndIsNotTrainedOn) {
  keep_out(0.1);
  const auto dataset = open("a.txt", std::string(63, 'a') + "bbbbbbb");
  EXPECT_EQ(valid_texts(dataset), Strings{"bbbbbbb"});
  Ids trained(63, 'a');
  trained.push_back(kEnd);
  EXPECT_EQ(tokens_of(dataset), trained);
  EXPECT_EQ(dataset.valid_rows(4, 99).size(), 0);
  EXPECT_EQ(valid_texts(open("a.txt", std::string(16, 'a') + "€b")), Strings{"€b"});
  keep_out(0.9);
  EXPECT_EQ(valid_texts(open("a.txt", "0123456789")), Strings{"123456789"});
}

TEST_F(ValidationData, WholeDocumentsAreKeptOutWhereThatComesNear) {
  keep_out(0.1);
  const std::string bulk(89, 'a');
  EXPECT_EQ(valid_texts(open("a.jsonl", json_lines({bulk, "bbbbb", "cccccc"}))),
            (Strings{"bbbbb", "cccccc"}));
  EXPECT_EQ(valid_texts(open("a.jsonl", json_lines({bulk, "bbbbbbbb"}))), Strings{"bbbbbbbb"});
  const auto cut = open("a.jsonl", json_lines({"x", bulk + "bbbbbbbb", "cc"}));
  EXPECT_EQ(valid_texts(cut), (Strings{"bbbbbbbb", "cc"}));
  EXPECT_EQ(cut.train_tokens(), 92);
}

TEST_F(ValidationData, AutoKeepsOutALittleTextAndNoTokens) {
  config.valid = {};
  EXPECT_EQ(valid_texts(open("a.txt", std::string(1000, 'a'))), Strings{});
  EXPECT_EQ(valid_texts(open("a.txt", std::string(20'000, 'a'))).at(0).size(), 1000);
  EXPECT_EQ(valid_texts(open("a.txt", std::string(5'000'000, 'a'))).at(0).size(), 200'000);
  const auto tokens = open("a.npy", npy(count_up(0, 20'000)));
  EXPECT_EQ(tokens.train_tokens(), 20'000);
  EXPECT_EQ(tokens.valid_rows(4, 99).size(), 0);
}

TEST_F(ValidationData, AFractionOfTokenFilesIsTheirTrailingTokensInOrder) {
  config.shuffle = true;
  keep_out(0.4);
  scratch.write("1.npy", npy(count_up(0, 17)));
  scratch.write("2.npy", npy(count_up(100, 3)));
  const auto dataset = open_folder();
  EXPECT_EQ(tokens_of(dataset), count_up(0, 12));
  EXPECT_EQ(dataset.valid_rows(2, 99).at(0)->read(0, 3).inputs, (Ids{12, 13, 14, 15, 100, 101}));
  EXPECT_EQ(dataset.largest_id(), 102);
  EXPECT_THAT([&] { dataset.valid_rows(5, 99); }, refuses("data.valid", "8 tokens", "at most 5"));
}

TEST_F(ValidationData, FilesOfItsOwnLeaveTheTrainingDataWhole) {
  validate_on("v.jsonl", json_lines({"x", "", "y"}));
  const auto dataset = open("a.txt", std::string(5000, 'a'));
  EXPECT_EQ(valid_texts(dataset), (Strings{"x", "y"}));
  EXPECT_EQ(dataset.train_tokens(), 5001);
  EXPECT_THAT(dataset.valid_origin(), HasSubstr("v.jsonl"));
  validate_on("v.txt", "");
  EXPECT_THAT(opening("a.txt", "text"), refuses("v.txt", "no text"));
}

}  // namespace
}  // namespace ingot::data
