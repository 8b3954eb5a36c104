#include <omp.h>

#include <cstdlib>
#include <set>

#include "data/fixture.h"
#include "data/paths.h"
#include "data/threads.h"

namespace ingot::data {
namespace {

/// One member of uncompressed blocks.
std::string gzip(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
  }
  const auto size = static_cast<int32_t>(bytes.size());
  return packed({0x8b1f, 8, 0, 0, 0}, 2) + "\x01" + packed({size, ~size}, 2) + bytes +
         packed({static_cast<int32_t>(~crc), size}, 4);
}

std::string joined(const Strings& texts) {
  std::string all;
  for (const auto& text : texts) all += text + "\n";
  return all;
}

std::vector<Ids> steps(const Mixture& rows, Dealing dealing, int count, const Json& from = {}) {
  Loader loader(rows, dealing, from);
  std::vector<Ids> all(count);
  for (Ids& inputs : all) {
    const Portion portion = loader.next().value();
    for (const auto& batch : portion.batches) {
      inputs.insert(inputs.end(), batch.inputs.begin(), batch.inputs.end());
    }
  }
  return all;
}

/// A folder of about 30 kB, with a file of each kind of access.
class Stream : public Data {
 protected:
  Stream() {
    stream();
    scratch.write("set/a.txt", joined(numbered_texts(300)));
    scratch.write("set/b.jsonl", json_lines(numbered_texts(300)));
    scratch.write("set/c.jsonl.gz", gzip(json_lines(numbered_texts(300))));
    scratch.write("set/d.txt", "");
    scratch.write("set/e.txt", "tiny");
    config.train = Sources::of({scratch.path() / "set"});
  }

  Dataset open_whole() {
    DataConfig whole = config;
    whole.stream = false;
    whole.shuffle = false;
    return {Catalog(whole), tokenizer, vocab_size};
  }
};

TEST_F(Stream, InOrderItGivesTheRowsOfTheWholeCorpus) {
  config.attend = Attend::kDocument;
  for (const int64_t seq_len : {1, 7, 64, 3000}) {
    const auto whole = open_whole().train_rows(seq_len, 0);
    const auto streamed = open().train_rows(seq_len, 0);
    const int64_t count = whole.rows_per_epoch() + 2;
    EXPECT_EQ(streamed.count_rows_per_epoch(), whole.rows_per_epoch());
    const Batch want = read(whole, 0, count);
    const Batch got = read(streamed, 0, count);
    EXPECT_EQ(got.inputs, want.inputs);
    EXPECT_EQ(got.targets, want.targets);
    EXPECT_EQ(got.positions, want.positions);
  }
}

TEST_F(Stream, EachShuffledEpochHasEachTokenOnceInANewOrder) {
  config.shuffle = true;
  Ids all = tokens_of(open_whole());
  std::ranges::sort(all);
  const auto rows = open().train_rows(16, 3);
  const int64_t count = (std::ssize(all) - 1) / 16;
  EXPECT_EQ(rows.count_rows_per_epoch(), count);
  std::set<Ids> orders;
  for (int epoch = 0; epoch < 3; ++epoch) {
    Ids targets = read(rows, epoch * count, count).targets;
    orders.insert(targets);
    std::ranges::sort(targets);
    EXPECT_TRUE(std::ranges::includes(all, targets));
  }
  EXPECT_EQ(orders.size(), 3);
}

TEST_F(Stream, TheFirstRowsComeFromAllOverTheFiles) {
  config.shuffle = true;
  config.shuffle_rows = 500;
  for (const char letter : {'a', 'b', 'c'}) {
    scratch.write(fmt::format("sorted/{}.jsonl", letter),
                  json_lines(Strings(1000, std::string(30, letter))));
  }
  const Ids inputs = read(open_at(scratch.path() / "sorted").train_rows(16, 0), 0, 100).inputs;
  EXPECT_EQ(std::set(inputs.begin(), inputs.end()), (std::set<int32_t>{'a', 'b', 'c', kEnd}));
}

TEST_F(Stream, AResumeFromAnyStepGoesOnAsTheUnbrokenRun) {
  for (const bool pack : {true, false}) {
    for (const bool shuffle : {true, false}) {
      config.pack = pack;
      config.shuffle = shuffle;
      const auto rows = open().train_rows(32, 1);
      // Steps end both within pools and at their ends, and pass the end of two epochs.
      Loader unbroken(rows, {50, 50});
      Portion before = unbroken.next().value();
      while (before.metrics["epoch"] < 2.1) {
        Portion want = unbroken.next().value();
        const Portion got =
            Loader(rows, {50, 50}, Json::parse(before.position.dump())).next().value();
        ASSERT_EQ(got.batches.at(0).inputs, want.batches.at(0).inputs);
        ASSERT_EQ(got.position, want.position);
        ASSERT_EQ(got.metrics, want.metrics);
        before = std::move(want);
      }
    }
  }
}

TEST_F(Stream, AResumeAtAnotherRowLengthGoesOnFromTheSameTokens) {
  const auto dataset = open("a.npy", npy(count_up(0, 97)));
  const Json position = Loader(dataset.train_rows(4, 0), {6, 6}).next()->position;
  EXPECT_EQ(steps(dataset.train_rows(2, 0), {}, 1, position).at(0), count_up(24, 2));
  EXPECT_EQ(steps(dataset.train_rows(16, 0), {}, 1, position).at(0), count_up(32, 16));

  config.pack = false;
  const auto lines = open("a.jsonl", json_lines({"a", "b", "c"}));
  const Json after_one = Loader(lines.train_rows(4, 0), {}).next()->position;
  EXPECT_EQ(steps(lines.train_rows(2, 0), {}, 1, after_one).at(0), (Ids{'b', kEnd}));
}

TEST_F(Stream, AStepIsTheSameForAnyRanksThreadsMicroBatchAndCache) {
  config.shuffle = true;
  const test::Scratch cache;
  const std::string usual_cache = hub::default_cache_folder();
  const int usual_threads = omp_get_max_threads();
  const auto rows_with = [&](int threads, const fs::path& folder) {
    omp_set_num_threads(threads);
    ::setenv("INGOT_CACHE", folder.c_str(), 1);
    auto rows = open().train_rows(32, 0);
    ::setenv("INGOT_CACHE", usual_cache.c_str(), 1);
    omp_set_num_threads(usual_threads);
    return rows;
  };
  const auto want = steps(rows_with(1, cache.path()), {5, 5}, 200);
  ASSERT_FALSE(fs::is_empty(cache.path()));
  EXPECT_EQ(steps(rows_with(3, cache.path()), {5, 2}, 200), want);
  EXPECT_EQ(steps(rows_with(2, cache.write("file", "") / "unwritable"), {5, 5}, 200), want);

  for (const int64_t ranks : {2, 7}) {
    std::vector<Ids> gathered(200);
    for (int64_t rank = 0; rank < ranks; ++rank) {
      const auto own = steps(rows_with(2, cache.path()), {5, 1, rank, ranks}, 200);
      for (size_t step = 0; step < own.size(); ++step) {
        gathered[step].insert(gathered[step].end(), own[step].begin(), own[step].end());
      }
    }
    EXPECT_EQ(gathered, want);
  }
}

TEST_F(Stream, TheCacheNeverServesTokensOfOtherTextOrKeys) {
  const auto expect_fresh = [&] {
    const auto whole = open_whole().train_rows(64, 0);
    const int64_t count = whole.rows_per_epoch();
    EXPECT_EQ(read(open().train_rows(64, 0), 0, count).inputs, read(whole, 0, count).inputs);
  };
  expect_fresh();
  const auto file = scratch.path() / "set/a.txt";
  const auto time = fs::last_write_time(file);
  scratch.write("set/a.txt", "T" + read_file(file).substr(1));
  fs::last_write_time(file, time);
  expect_fresh();
  config.frame = Frame::kBos;
  expect_fresh();
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).add("xxx").load();
  expect_fresh();
}

TEST_F(Stream, TheFingerprintFollowsContentAndTokenizerButNotDatesOrPlaces) {
  const auto first = open().fingerprint();
  fs::copy(scratch.path() / "set", scratch.path() / "copy");
  EXPECT_EQ(open_at(scratch.path() / "copy").fingerprint(), first);
  scratch.write("copy/e.txt", "Tiny");
  EXPECT_NE(open().fingerprint(), first);
  tokenizer = test::ToyTokenizer().add("</s>", {"special"}).add("xxx").load();
  EXPECT_NE(open_at(scratch.path() / "set").fingerprint(), first);
}

TEST_F(Stream, HugeFilesAreFingerprintedBySamples) {
  const auto fingerprint = [&](std::string_view start, int64_t size) {
    const auto file = scratch.write("huge.txt", start);
    fs::resize_file(file, size);
    return fingerprint_files(std::vector{InputFile(file)});
  };
  const auto first = fingerprint("a", 300'000'000);
  EXPECT_EQ(fingerprint("a", 300'000'000), first);
  EXPECT_NE(fingerprint("b", 300'000'000), first);
  EXPECT_NE(fingerprint("a", 300'000'001), first);
}

TEST_F(Stream, ItsSizeIsEstimatedFromItsStart) {
  config.train = Sources::of({scratch.path() / "set/b.jsonl"});
  EXPECT_NEAR(open().train_tokens(), open_whole().train_tokens(),
              0.1 * open_whole().train_tokens());
}

TEST_F(Stream, WhatIsKeptOutIsNeverTrainedOn) {
  const Strings texts = numbered_texts(600);
  scratch.write("one.jsonl", json_lines(texts));
  scratch.write("one.jsonl.gz", gzip(json_lines(texts)));
  scratch.write("one.txt", joined(texts));
  keep_out(0.2);
  for (const char* name : {"one.jsonl", "one.jsonl.gz", "one.txt"}) {
    SCOPED_TRACE(name);
    const bool is_one_text = name == std::string("one.txt");
    const auto dataset = open_at(scratch.path() / name);
    const auto rows = dataset.train_rows(1, 0);
    std::string seen;
    for (const int32_t id : read(rows, 0, rows.count_rows_per_epoch()).inputs) {
      seen += id == kEnd ? '\n' : static_cast<char>(id);
    }
    const auto held = valid_texts(dataset);
    ASSERT_FALSE(held.empty());
    EXPECT_EQ(is_one_text ? seen + held.at(0) : seen + "\n" + joined(held), joined(texts));
    if (names_compressed(name)) continue;  // too small for its size to be estimated
    EXPECT_NEAR(seen.size(), 0.8 * joined(texts).size(), 400);
  }
}

TEST_F(Stream, ABadRowStopsOnlyTheStepThatReachesIt) {
  const std::string good = json_lines(Strings(400, std::string(15, 'a')));
  const auto rows = open("bad.jsonl", good + "{broken\n" + good).train_rows(16, 0);
  Loader loader(rows, {});
  int steps = 0;
  const auto run = [&] {
    for (; loader.next(); ++steps) {
    }
  };
  EXPECT_THAT(run, refuses("bad.jsonl:401"));
  EXPECT_GT(steps, 340);

  config.skip_bad_rows = true;
  const auto skipping = open().train_rows(16, 0);
  EXPECT_EQ(Loader(skipping, {3000, 3000}).next()->metrics["data/bad_rows"], 1);
}

TEST_F(Stream, AnIdOutsideTheVocabularyStopsTheStepThatReadsIt) {
  vocab_size = 50;
  const auto rows = open("a.npy", npy(count_up(0, 99))).train_rows(10, 0);
  Loader loader(rows, {});
  for (int step = 0; step < 4; ++step) loader.next();
  EXPECT_THAT([&] { loader.next(); }, refuses("a.npy", "offset 50", "id 50"));
}

TEST_F(Stream, AnEpochWithoutARowIsRefusedRatherThanRepeated) {
  const auto rows = open().train_rows(1 << 20, 0);
  EXPECT_THAT([&] { Loader(rows, {}).wait(); }, refuses("too little data"));
}

class Mixing : public Data {
 protected:
  Mixture mix(double text_weight, double token_weight) {
    config.train = Sources{{{{{scratch.write("a.txt", std::string(99, 'a'))}}, text_weight},
                            {{{scratch.write("b.npy", npy(Ids(500, 1)))}}, token_weight}}};
    return open().train_rows(1, 0);
  }
};

TEST_F(Mixing, EachRowComesFromTheSourceFurthestBelowItsShare) {
  EXPECT_EQ(read(mix(3, 1), 0, 8).inputs, (Ids{'a', 1, 'a', 'a', 1, 'a', 'a', 'a'}));
  EXPECT_EQ(read(mix(1, 1), 0, 4).inputs, (Ids{1, 'a', 1, 'a'}));
  const Json metrics = Loader(mix(3, 1), {264, 264}).next()->metrics;
  EXPECT_EQ(metrics["data/0/tokens"], 198);
  EXPECT_EQ(metrics["data/0/epochs"], 2);
  EXPECT_EQ(metrics["data/1/tokens"], 66);
}

TEST_F(Mixing, SharesCountTokensAndNotPadding) {
  config.pack = false;
  config.train = Sources{
      {{{{scratch.write("a.txt", "a")}}, 1}, {{{scratch.write("b.npy", npy(Ids(99, 1)))}}, 1}}};
  const Json metrics = Loader(open().train_rows(8, 0), {500, 500}).next()->metrics;
  EXPECT_NEAR(metrics["data/0/tokens"], metrics["data/1/tokens"], 8);
}

TEST_F(Mixing, EachSourceMayNameItsOwnFields) {
  config.prompt_field = "q";
  config.response_field = "a";
  const Place rows{scratch.write("a.jsonl", R"({"q": "?", "a": "!", "body": "xyz"})")};
  config.train = Sources{{{{rows}}, {{rows}, 1, {.text_field = "body"}}}};
  EXPECT_EQ(open().train().at(0).source->facts().kind, Source::Kind::kChats);
  EXPECT_EQ(open().train().at(1).source->facts().tokens, 4);
}

TEST_F(Mixing, NewWeightsAreNoticedAndHoldFromThenOn) {
  const Json position = Loader(mix(9, 1), {100, 100}).next()->position;
  const auto fingerprint = open().fingerprint();
  EXPECT_EQ(steps(mix(1, 1), {4, 4}, 1, position).at(0), (Ids{1, 'a', 1, 'a'}));
  EXPECT_NE(open().fingerprint(), fingerprint);
}

TEST(Ahead, ItemsComeBeforeTheErrorAndAProducerWithoutEndIsStopped) {
  Ahead<int> failing(9, [](const auto& give, const std::stop_token& /*stop*/) {
    give(1, 1);
    throw std::runtime_error("late");
  });
  EXPECT_EQ(failing.next(), 1);
  EXPECT_THROW(failing.next(), std::runtime_error);

  int made = 0;
  {
    Ahead<int> endless(3, [&](const auto& give, const std::stop_token& /*stop*/) {
      while (true) give(made++, 1);
    });
    EXPECT_EQ(endless.next(), 0);
  }
  EXPECT_LE(made, 4);
}

}  // namespace
}  // namespace ingot::data
