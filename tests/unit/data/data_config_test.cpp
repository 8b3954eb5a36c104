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
  EXPECT_EQ(parse({"valid=[/a, /b]"}).valid.paths.items, (std::vector<fs::path>{"/a", "/b"}));
  for (const char* bad : {"valid=1", "valid=-0.1", "valid=false", "valid=[]"}) {
    EXPECT_THAT(parsing(bad), refuses("data.valid", "fraction below 1"));
  }
}

TEST(DataKeys, WhatIsWrittenReadsBackTheSame) {
  for (const char* valid : {"valid=auto", "valid=null", "valid=0.25", "valid=/v.txt"}) {
    auto first = parse({"train=[/a, /b]", valid, "frame=bos", "separator=7"});
    const auto written = config::Keys::of(first).write();
    DataConfig second;
    config::Keys::of(second).read(written);
    EXPECT_EQ(second.valid.kind, first.valid.kind);
    EXPECT_EQ(second.train->items, first.train->items);
    EXPECT_EQ(config::to_yaml(config::Keys::of(second).write()), config::to_yaml(written));
  }
}

TEST(DataKeys, RemoteDataAndMixturesAreRefusedByName) {
  EXPECT_THAT(parsing("train=hf://datasets/a/b"), refuses("data.train", "remote"));
  EXPECT_THAT(parsing("train=[{path: a.txt, weight: 2}]"), refuses("data.train", "mixtures"));
}

}  // namespace
}  // namespace ingot::data
