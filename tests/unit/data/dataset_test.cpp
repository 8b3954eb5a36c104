#include "data/dataset.h"

#include <fmt/format.h>
#include <omp.h>

#include <numeric>
#include <set>

#include "text/toy_tokenizer.h"

namespace ingot::data {
namespace {

using test::Ids;
using test::refuses;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

constexpr int32_t kEnd = 256;

Ids count_up(int32_t first, int32_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

std::string packed(const Ids& ids, int width, bool big_endian = false) {
  std::string bytes;
  for (const int64_t id : ids) {
    for (int index = 0; index < width; ++index) {
      bytes += static_cast<char>(id >> 8 * (big_endian ? width - 1 - index : index));
    }
  }
  return bytes;
}

std::string npy(const Ids& ids, const std::string& type = "<i4", const std::string& shape = "") {
  const auto header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}\n",
                                  type, shape.empty() ? fmt::format("{},", ids.size()) : shape);
  return "\x93NUMPY" + packed({1, static_cast<int32_t>(header.size())}, 2) + header +
         packed(ids, type[2] - '0', type[0] == '>');
}

std::string llmc(const Ids& ids, int32_t magic = 20240520, int32_t version = 1, int width = 2) {
  Ids header = {magic, version, static_cast<int32_t>(ids.size())};
  header.resize(256);
  return packed(header, 4) + packed(ids, width);
}

std::string json_lines(const Strings& texts) {
  std::string lines;
  for (const auto& text : texts) lines += json_line({{"text", text}});
  return lines;
}

/// Starts with the bytes tokenizer, no shuffling and no validation.
class Data : public testing::Test {
 protected:
  Data() {
    config.shuffle = false;
    config.valid.kind = Validation::Kind::kNone;
  }

  Dataset open(const std::string& name, std::string_view bytes) {
    config.train = Paths{{scratch.write(name, bytes)}};
    return {config, tokenizer, vocab_size};
  }
  Dataset open_folder() {
    config.train = Paths{{scratch.path()}};
    return {config, tokenizer, vocab_size};
  }
  auto opening(const std::string& name, const std::string& bytes) {
    return [=, this] { open(name, bytes); };
  }
  void keep_out(double fraction) { config.valid = {Validation::Kind::kFraction, fraction}; }
  void validate_on(const std::string& name, std::string_view bytes) {
    config.valid = {.kind = Validation::Kind::kPaths, .paths = {{scratch.write(name, bytes)}}};
  }

  /// All training tokens of one file, in order.
  static Ids stream(const Dataset& dataset) {
    const Batch batch = dataset.train_rows(dataset.train_tokens() - 1, 0)->read(0, 1);
    Ids ids = batch.inputs;
    ids.push_back(batch.targets.back());
    return ids;
  }

  test::Scratch scratch;
  DataConfig config;
  std::shared_ptr<const text::Tokenizer> tokenizer = text::load_tokenizer("bytes");
  std::optional<int64_t> vocab_size;
};

using TokenData = Data;
using TextData = Data;
using ValidationData = Data;

TEST_F(TokenData, EveryFormatGivesTheSameIds) {
  const Ids ids = {1, 127, 0, 5, 99};
  for (const char* type : {"|u1", "|i1", "<u2", ">u2", "<i2", "<u4", ">i4", "<i8", ">u8"}) {
    EXPECT_EQ(stream(open("a.npy", npy(ids, type))), ids) << type;
  }
  EXPECT_EQ(stream(open("a.bin", packed({65535, 7, 300}, 2))), (Ids{65535, 7, 300}));
  EXPECT_EQ(stream(open("a.bin", llmc(ids))), ids);
  const auto wide = open("a.bin", llmc({128000, 3}, 20240801, 7, 4));
  EXPECT_EQ(stream(wide), (Ids{128000, 3}));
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
  EXPECT_EQ(rows->rows_per_epoch(), 3);
  const Batch batch = rows->read(1, 3);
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
      const Ids order = dataset.train_rows(1, seed)->read(epoch * 50, 50).inputs;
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
  const auto read = [&] { return open("a.npy", file).train_rows(4, 0)->read(0, 2); };
  EXPECT_EQ(read().positions, (Ids{0, 1, 0, 1, 0, 0, 0, 1}));
  EXPECT_EQ(read().counted_targets(), 8);
  config.separator_position = SeparatorPosition::kStart;
  EXPECT_EQ(read().positions, (Ids{0, 0, 1, 2, 0, 0, 1, 2}));
  config.separator = 7;
  EXPECT_EQ(read().positions, (Ids{0, 1, 2, 0, 0, 1, 2, 3}));
}

TEST_F(TokenData, AttendingByDocumentNeedsAUsableSeparator) {
  config.attend = Attend::kDocument;
  tokenizer = nullptr;
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("data.separator", "end-of-text"));
  config.separator = 9;
  vocab_size = 9;
  EXPECT_THAT(opening("a.npy", npy({1, 2})), refuses("data.separator", "id 9"));
}

TEST_F(TokenData, RowsForScoringComeInOrderAndAreChecked) {
  const auto file = scratch.write("a.npy", npy(count_up(0, 8)));
  EXPECT_EQ(open_token_rows({file}, 3, 8)->read(0, 2).targets, count_up(1, 6));
  EXPECT_THAT([&] { open_token_rows({file}, 3, 7); }, refuses("offset 7"));
  EXPECT_THAT([&] { open_token_rows({file}, 8, 8); }, refuses("8 tokens", "needs 9"));
}

TEST_F(Data, TooLittleSaysHowManyTokensThereAreAndAreNeeded) {
  EXPECT_THAT([&] { open("a.txt", "one line").train_rows(512, 0); },
              refuses("a.txt", "train.seq_len", "9 tokens", "needs 513"));
  EXPECT_THAT([&] { open("a.npy", npy({1, 2, 3})).train_rows(3, 0); }, refuses("3 tokens"));
  EXPECT_THAT(opening("a.txt", ""), refuses("a.txt", "0 tokens"));
  EXPECT_THAT(opening("a.bin", ""), refuses("a.bin", "0 tokens"));
}

TEST_F(Data, ASourceThatCannotBeUsedIsRefused) {
  EXPECT_THAT([&] { Dataset(config, tokenizer, vocab_size); }, refuses("data.train"));
  tokenizer = nullptr;
  EXPECT_THAT(opening("a.txt", "text"), refuses("a.txt", "no tokenizer"));
  scratch.write("b.npy", npy({1, 2}));
  EXPECT_THAT([&] { open_folder(); }, refuses("a.txt", "b.npy", "mix"));
}

TEST_F(Data, AKeyWithNothingToActOnIsWarnedOf) {
  const auto warnings = [&](const std::string& name, const std::string& bytes) {
    testing::internal::CaptureStderr();
    open(name, bytes);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(warnings("a.txt", "text"), "");
  config.separator = 3;
  config.separator_position = SeparatorPosition::kStart;
  config.text_field = "body";
  config.frame = Frame::kBos;
  const auto text = warnings("a.npy", npy({1, 2}));
  for (const char* key : {"separator ", "separator_position", "text_field", "frame"}) {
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
    return stream(open("a.jsonl", json_lines({"a", "b"})));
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
  EXPECT_EQ(stream(dataset), (Ids{'a', kEnd, ' ', kEnd}));
  EXPECT_THAT(dataset.summary().front(), HasSubstr("2 documents (2 empty skipped)"));
}

TEST_F(TextData, AnAddedTokenPast16BitsKeepsItsId) {
  test::ToyTokenizer toy;
  auto& vocab = toy.json["model"]["vocab"];
  for (int id = 256; id < 65536; ++id) vocab[fmt::format("w{}", id)] = id;
  tokenizer = toy.add("</s>", {"special"}).load();
  EXPECT_EQ(stream(open("a.txt", "a")), (Ids{'a', 65536}));
}

TEST_F(TextData, SpareRowsAreFineButAnIdPastTheTableIsNot) {
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).add("<pad>").load();
  vocab_size = 1000;
  EXPECT_EQ(open("a.txt", "a<pad>").largest_id(), 257);
  vocab_size = 257;
  EXPECT_EQ(open("a.txt", "a").largest_id(), 256);
  EXPECT_THAT(opening("a.jsonl", json_lines({"a", "b<pad>"})),
              refuses("a.jsonl", "offset 1 of document 2", "id 257", "257 ids"));
  validate_on("v.txt", "<pad>");
  EXPECT_THAT(opening("a.txt", "a"), refuses("v.txt", "id 257"));
  vocab_size = 256;
  EXPECT_THAT(opening("a.txt", "a"), refuses("model.vocab_size", "id 256"));
}

TEST_F(TextData, PositionsFollowTrueDocumentsNotTheEndToken) {
  config.attend = Attend::kDocument;
  const auto rows = open("a.jsonl", json_lines({"a", "b<|endoftext|>c", "de"})).train_rows(4, 0);
  const Batch batch = rows->read(0, 2);
  EXPECT_EQ(batch.inputs, (Ids{'a', kEnd, 'b', kEnd, 'c', kEnd, 'd', 'e'}));
  EXPECT_EQ(batch.targets, (Ids{kEnd, 'b', kEnd, 'c', kEnd, 'd', 'e', kEnd}));
  EXPECT_EQ(batch.positions, (Ids{0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_EQ(rows->read(2, 2).inputs, batch.inputs);
}

TEST_F(TextData, ShuffledEpochsMoveBoundariesAndDropNoTokenForGood) {
  config.shuffle = true;
  config.attend = Attend::kDocument;
  const auto rows =
      open("a.jsonl", json_lines({"abcde", "fg", "hijklmnop", "q", "rstuv"})).train_rows(4, 0);
  ASSERT_EQ(rows->rows_per_epoch(), 6);
  std::set<int32_t> targets;
  std::set<int32_t> row_starts;
  std::set<int32_t> after_q;
  for (int epoch = 0; epoch < 100; ++epoch) {
    const Batch batch = rows->read(epoch * 6, 6);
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

TEST_F(TextData, ARowDependsOnItsNumberAloneNotOnThreadsOrEarlierReads) {
  config.shuffle = true;
  Strings texts;
  for (int index = 0; index < 300; ++index) texts.push_back(std::to_string(index * index));
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  const auto unbroken = open("a.jsonl", json_lines(texts)).train_rows(16, 5);
  omp_set_num_threads(3);
  const auto resumed = open("a.jsonl", json_lines(texts)).train_rows(16, 5);
  omp_set_num_threads(threads);

  const int64_t count = 3 * unbroken->rows_per_epoch();
  const Ids all = unbroken->read(0, count).inputs;
  for (int64_t row = count - 1; row >= 0; --row) {
    EXPECT_EQ(resumed->read(row, 1).inputs, Ids(&all[row * 16], &all[row * 16] + 16));
  }
  EXPECT_NE(open("a.jsonl", json_lines(texts)).train_rows(16, 6)->read(0, count).inputs, all);
}

TEST_F(ValidationData, AFractionOfOneTextIsExactlyItsEndAndIsNotTrainedOn) {
  keep_out(0.1);
  const auto dataset = open("a.txt", std::string(63, 'a') + "bbbbbbb");
  EXPECT_EQ(dataset.valid_texts(), Strings{"bbbbbbb"});
  Ids trained(63, 'a');
  trained.push_back(kEnd);
  EXPECT_EQ(stream(dataset), trained);
  EXPECT_EQ(dataset.valid_rows(4), nullptr);
  EXPECT_EQ(open("a.txt", std::string(16, 'a') + "€b").valid_texts(), Strings{"€b"});
  keep_out(0.9);
  EXPECT_EQ(open("a.txt", "0123456789").valid_texts(), Strings{"123456789"});
}

TEST_F(ValidationData, WholeDocumentsAreKeptOutWhereThatComesNear) {
  keep_out(0.1);
  const std::string bulk(89, 'a');
  EXPECT_EQ(open("a.jsonl", json_lines({bulk, "bbbbb", "cccccc"})).valid_texts(),
            (Strings{"bbbbb", "cccccc"}));
  EXPECT_EQ(open("a.jsonl", json_lines({bulk, "bbbbbbbb"})).valid_texts(), Strings{"bbbbbbbb"});
  const auto cut = open("a.jsonl", json_lines({"x", bulk + "bbbbbbbb", "cc"}));
  EXPECT_EQ(cut.valid_texts(), (Strings{"bbbbbbbb", "cc"}));
  EXPECT_EQ(cut.train_tokens(), 92);
}

TEST_F(ValidationData, AutoKeepsOutALittleTextAndNoTokens) {
  config.valid = {};
  EXPECT_EQ(open("a.txt", std::string(1000, 'a')).valid_texts(), Strings{});
  EXPECT_EQ(open("a.txt", std::string(20'000, 'a')).valid_texts().at(0).size(), 1000);
  EXPECT_EQ(open("a.txt", std::string(5'000'000, 'a')).valid_texts().at(0).size(), 200'000);
  const auto tokens = open("a.npy", npy(count_up(0, 20'000)));
  EXPECT_EQ(tokens.train_tokens(), 20'000);
  EXPECT_EQ(tokens.valid_rows(4), nullptr);
}

TEST_F(ValidationData, AFractionOfTokenFilesIsTheirTrailingTokensInOrder) {
  config.shuffle = true;
  keep_out(0.4);
  scratch.write("1.npy", npy(count_up(0, 17)));
  scratch.write("2.npy", npy(count_up(100, 3)));
  const auto dataset = open_folder();
  EXPECT_EQ(stream(dataset), count_up(0, 12));
  EXPECT_EQ(dataset.valid_rows(2)->read(0, 3).inputs, (Ids{12, 13, 14, 15, 100, 101}));
  EXPECT_EQ(dataset.largest_id(), 102);
  EXPECT_THAT([&] { dataset.valid_rows(5); }, refuses("data.valid", "8 tokens", "at most 5"));
}

TEST_F(ValidationData, FilesOfItsOwnLeaveTheTrainingDataWhole) {
  validate_on("v.jsonl", json_lines({"x", "", "y"}));
  const auto dataset = open("a.txt", std::string(5000, 'a'));
  EXPECT_EQ(dataset.valid_texts(), (Strings{"x", "y"}));
  EXPECT_EQ(dataset.train_tokens(), 5001);
  EXPECT_THAT(dataset.summary().back(), HasSubstr("v.jsonl"));
  validate_on("v.txt", "");
  EXPECT_THAT(opening("a.txt", "text"), refuses("v.txt", "no text"));
}

}  // namespace
}  // namespace ingot::data
