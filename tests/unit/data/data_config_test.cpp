#include "data/data_config.h"

#include "config/settings.h"
#include "support/scratch.h"

namespace ingot::data {
namespace {

using test::refuses;
using Kind = Validation::Kind;

DataConfig parse(const std::vector<std::string>& overrides) {
  config::Settings settings;
  settings.add_arguments(overrides);
  DataConfig data;
  config::Keys::of(data).read(settings.root(), "data.");
  return data;
}

auto parsing(const std::string& assignment) {
  return [=] { parse({assignment}); };
}

TEST(DataKeys, ValidIsAutoNullAFractionOrPaths) {
  EXPECT_EQ(parse({"valid=auto"}).valid.kind, Kind::kAuto);
  EXPECT_EQ(parse({"valid=null"}).valid.kind, Kind::kNone);
  EXPECT_EQ(parse({"valid=0"}).valid.kind, Kind::kNone);
  EXPECT_EQ(parse({"valid=0.1"}).valid.fraction, 0.1);
  EXPECT_EQ(parse({"valid=[/a, /b]"}).valid.paths.items.at(0).places.at(1).address, "/b");
  for (const char* bad : {"valid=1", "valid=-0.1", "valid=false", "valid=[]"}) {
    EXPECT_THAT(parsing(bad), refuses("data.valid", "fraction below 1"));
  }
}

std::string written(DataConfig data) { return config::to_yaml(config::Keys::of(data).write()); }

TEST(DataKeys, WhatIsWrittenReadsBackTheSame) {
  for (const char* key :
       {"valid=auto", "valid=null", "valid=0.25", "valid=/v.txt", "train=[/a, /b]",
        "train=[{path: [/a, /b], weight: 3}, {dataset: a/b, config: c}]",
        "train={dataset: a/b, split: test}", "train={path: /a, text_field: body}",
        "ignore_targets=[bos, 7]", "chat_variables={think: false, bos_token: null}"}) {
    auto first = parse({key});
    DataConfig second;
    config::Keys::of(second).read(config::Keys::of(first).write());
    EXPECT_EQ(written(second), written(first));
  }
}

TEST(DataKeys, APlainListIsOneSourceAndWeightsMakeAMixture) {
  EXPECT_EQ(parse({"train=[/a, {dataset: a/b}]"}).train->items.size(), 1);
  const auto mixture = parse({"train=[{path: /a, weight: 3}, /b]"}).train->items;
  ASSERT_EQ(mixture.size(), 2);
  EXPECT_EQ(mixture[0].weight, 3);
  EXPECT_EQ(mixture[1].weight, 1);
  EXPECT_THAT(parsing("train=[{path: /a, weight: 0}]"), refuses("data.train.0.weight", "above 0"));
  EXPECT_THAT(parsing("train=[{path: /a, wieght: 1}]"),
              refuses("did you mean data.train.0.weight"));
  EXPECT_THAT(parsing("train=[{weight: 1}]"), refuses("data.train.0", "path"));
}

TEST(DataKeys, CredentialsAreNeverWritten) {
  const auto data = parse({"train=https://me:hush@example.invalid/a.txt?key=hush"});
  EXPECT_THAT(written(data), testing::Not(testing::HasSubstr("hush")));
  EXPECT_EQ(short_name(*data.train), "a");
}

}  // namespace
}  // namespace ingot::data
