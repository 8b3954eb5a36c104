#include "config/keys.h"
#include "config/reference.h"
#include "config/settings.h"
#include "support/scratch.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;

struct Item {
  double rate = 1;
  void describe(config::Keys& key) { key("rate", rate, "A rate."); }
};

struct Inner {
  config::Auto<int64_t> steps;
  double eps = 1e-8;
  std::array<double, 2> betas{0.9, 0.95};
  std::vector<Item> items;

  void describe(config::Keys& key) {
    key("steps", steps, "How many.").at_least(1);
    key("eps", eps, "A small number.");
    key("betas", betas, "Two decays.").below(1);
    key("items", items, "A list.");
  }
};

struct Outer {
  std::string name;
  bool flag = false;
  std::optional<fs::path> input;
  Inner inner;

  void describe(config::Keys& key) {
    key("name", name, "Any text.");
    key("flag", flag, "A switch.");
    key("input", input, "A file.");
    key.section("inner", inner);
  }
};

Outer parsed(const std::vector<std::string>& arguments) {
  config::Settings settings;
  settings.add_arguments(arguments);
  Outer outer;
  config::Keys::of(outer).read(settings.root());
  return outer;
}

auto parsing(const std::string& argument) {
  return [=] { parsed({argument}); };
}

TEST(Config, LaterFilesAndOverridesWinKeyByKey) {
  const Scratch scratch;
  const auto first = scratch.write("a.yaml", "name: a\ninner:\n  steps: 1\n  eps: 0.5\n");
  const auto second = scratch.write("b.yaml", "inner: {steps: 2}\nflag: true\n");
  const auto empty = scratch.write("c.yaml", "inner:\n");
  const auto outer = parsed({first, "inner.steps=7", second, "name=b", empty});
  EXPECT_EQ(outer.name, "b");
  EXPECT_EQ(outer.inner.steps, 2);
  EXPECT_EQ(outer.inner.eps, 0.5);
  EXPECT_TRUE(outer.flag);
}

TEST(Config, CountsTakeShorthand) {
  for (const auto& [text, count] : {std::pair<std::string, int64_t>{"10k", 10'000},
                                    {"1.5B", 1'500'000'000},
                                    {"3e8", 300'000'000},
                                    {"1.1k", 1100},
                                    {"1_000", 1000},
                                    {"9007199254740993", 9'007'199'254'740'993}}) {
    EXPECT_EQ(parsed({"inner.steps=" + text}).inner.steps, count) << text;
  }
}

TEST(Config, AnOverrideReachesIntoAList) {
  const auto items =
      parsed({"inner.items=[{rate: 2}, {rate: 3}]", "inner.items.1.rate=4", "inner.items.2.rate=5"})
          .inner.items;
  EXPECT_THAT(items, testing::ElementsAre(testing::FieldsAre(2), testing::FieldsAre(4),
                                          testing::FieldsAre(5)));
  EXPECT_THAT(parsing("inner.items.3.rate=1"), refuses("inner.items.3.rate", "0 items"));
}

TEST(Config, PathsAreRelativeToWhereTheyAreWritten) {
  const Scratch scratch;
  const auto file = scratch.write("recipes/a.yaml", "input: ../book.txt\n");
  EXPECT_EQ(absolute_path(parsed({file}).input.value()), scratch.path() / "book.txt");
  EXPECT_EQ(parsed({file, "input=*: my #1.txt"}).input, "*: my #1.txt");
  EXPECT_EQ(parsed({file, "input=null"}).input, std::nullopt);
}

TEST(Config, WhatAFileExtendsGoesInBeforeItsOwnKeys) {
  const Scratch scratch;
  scratch.write("bases/root.yaml", "name: root\nflag: true\ninput: book.txt\n");
  scratch.write("bases/a.yaml", "extends: root.yaml\ninner: {steps: 1, eps: 0.5}\n");
  scratch.write("bases/b.yaml", "extends: root.yaml\ninner: {steps: 2}\n");
  const auto file = scratch.write("run.yaml", "name: run\nextends: [bases/a.yaml, bases/b.yaml]\n");
  const auto outer = parsed({file});
  EXPECT_EQ(outer.name, "run");
  EXPECT_TRUE(outer.flag);
  EXPECT_EQ(outer.inner.steps, 2);
  EXPECT_EQ(outer.inner.eps, 0.5);
  EXPECT_EQ(outer.input, scratch.path() / "bases/book.txt");
}

TEST(Config, AFileExtendsARecipeUnlessANeighbourHasItsName) {
  const Scratch scratch;
  const auto file = scratch.write("run.yaml", "train: {tokens: 1M}\nextends: exoformer-gated\n");
  config::Settings settings;
  settings.add_file(file);
  const config::Value& root = settings.root();
  EXPECT_EQ(root.find("model.arch")->text, "exoformer");
  EXPECT_THAT(root.find("model.anchor")->origin.place, testing::StartsWith("exoformer-gated:"));
  EXPECT_GT(root.find("train.tokens")->origin.order, root.find("train.steps")->origin.order);

  scratch.write("llama3-8b", "name: mine\n");
  EXPECT_EQ(parsed({scratch.write("other.yaml", "extends: llama3-8b\n")}).name, "mine");
}

TEST(Config, AFileOrRecipeThatCannotBeExtendedIsRefused) {
  const Scratch scratch;
  const auto extending = [&](const std::string& base) {
    return parsing(scratch.write("a.yaml", "flag: true\nextends: " + base + "\n"));
  };
  scratch.write("b.yaml", "extends: ./a.yaml\n");
  EXPECT_THAT(extending("b.yaml"), refuses("b.yaml:1: extends", "would extend itself"));
  EXPECT_THAT(extending("exofromer"), refuses("a.yaml:2: extends", "did you mean exoformer?"));
  EXPECT_THAT(extending("absent.yaml"), refuses("absent.yaml: no such file"));
  for (const std::string bad : {"", "''", "{a: b}", "[[chat]]"})
    EXPECT_THAT(extending(bad), refuses("a.yaml:", "not a file or a recipe")) << bad;
}

TEST(Config, AMisspeltRecipeGetsASuggestion) {
  for (const std::string word : {"exofromer", "exoformer.yaml", "absent/exoformer.yaml"})
    EXPECT_THAT(parsing(word), refuses(word, "did you mean exoformer?"));
  EXPECT_THAT(parsing("zebra"), refuses("zebra: no such file or recipe", "`ingot recipes`"));
}

TEST(Config, AnUnknownKeyGetsItsPlaceAndASuggestion) {
  const Scratch scratch;
  EXPECT_THAT(parsing(scratch.write("a.yaml", "flag: true\ninner:\n  stpes: 3\n")),
              refuses("a.yaml:3: inner.stpes: unknown key", "did you mean inner.steps?"));
  EXPECT_THAT(parsing("steps=3"), refuses("command line: steps", "did you mean inner.steps?"));
  EXPECT_THAT(parsing("iner.steps=3"), refuses("iner.steps", "did you mean inner"));
  EXPECT_THAT(parsing("inner.zebra=3"), refuses("steps, eps, betas, items"));
}

TEST(Config, AWrongValueSaysWhatIsTaken) {
  EXPECT_THAT(parsing("inner.steps=many"),
              refuses("inner.steps", "many", "a whole number (at least 1), or auto"));
  EXPECT_THAT(parsing("inner.steps='3'"), refuses("no quotes"));
  for (const std::string bad :
       {"inner.steps=1.5", "inner.steps=0", "inner.steps=1e30", "inner.steps=", "inner.eps=0,5",
        "inner.eps=nan", "inner.betas=[0.9]", "inner.betas=[0.9,1]", "inner.betas=[1", "flag=yes",
        "inner=3", "name=[a]"}) {
    EXPECT_THAT(parsing(bad), refuses(bad.substr(0, bad.find('=')) + ":")) << bad;
  }
}

TEST(Config, ABrokenFileIsRefusedWithItsLine) {
  const Scratch scratch;
  EXPECT_THAT(parsing(scratch.write("a.yaml", "flag: true\nname: a: b\n")),
              refuses("a.yaml:2", "not valid YAML"));
  EXPECT_THAT(parsing(scratch.write("b.yaml", "flag: true\nflag: false\n")),
              refuses("b.yaml:2", "second time"));
  EXPECT_THAT(parsing(scratch.write("c.yaml", "inner: &a\n  items: *a\n")),
              refuses("c.yaml", "nested"));
  EXPECT_THAT(parsing(scratch.write("book.txt", "Once upon a time")), refuses("data.train="));
}

TEST(Config, AFileFromWindowsReadsTheSame) {
  const Scratch scratch;
  const auto outer = parsed({scratch.write("a.yaml", "\xef\xbb\xbfname: a\r\nflag: True\r\n")});
  EXPECT_EQ(outer.name, "a");
  EXPECT_TRUE(outer.flag);
  EXPECT_TRUE(parsed({scratch.write("mac.yaml", "name: a\rflag: true\r")}).flag);
}

TEST(Config, WhatIsWrittenReadsBackTheSame) {
  const Scratch scratch;
  for (const std::string name :
       {"null", "1e3", "a: \"b\" \\ # c\n\x1b", "Grüße \u2028 \xc2\x85", ""}) {
    Outer outer{.name = name, .inner = {.eps = 0.1 + 0.2, .items = {{1e-8}}}};
    const auto yaml = config::to_yaml(config::Keys::of(outer).write());
    EXPECT_THAT(yaml, HasSubstr("items: [{rate: 1.0e-08}]"));
    const auto again = parsed({scratch.write("out.yaml", yaml)});
    EXPECT_EQ(again.name, name);
    EXPECT_EQ(again.inner.eps, outer.inner.eps);
    EXPECT_EQ(again.inner.steps, std::nullopt);
  }
}

TEST(Config, AFractionOfTheRunRoundsUpWithoutRoundingErrors) {
  EXPECT_EQ(config::Length{0.07}.steps(100), 7);
  EXPECT_EQ(config::Length{0.071}.steps(100), 8);
  EXPECT_EQ(config::Length{1}.steps(100), 1);
}

TEST(Config, HelpAndReferenceComeFromTheDeclarations) {
  Outer outer;
  const auto keys = config::Keys::of(outer);
  EXPECT_THAT(config::key_help(keys), HasSubstr("inner.steps=auto\n      How many."));
  EXPECT_THAT(config::key_reference(keys),
              HasSubstr("| `inner.items.N.rate` | `1.0` | a number | A rate. |"));
}

}  // namespace
}  // namespace ingot::test
