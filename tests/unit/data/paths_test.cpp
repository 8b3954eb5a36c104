#include "data/paths.h"

#include "support/scratch.h"

namespace ingot::data {
namespace {

using test::refuses;
using test::Scratch;
using Strings = std::vector<std::string>;

Strings names(const fs::path& root, const std::string& path, std::string_view split = "") {
  Strings found;
  for (const auto& file : expand_paths(root / path, split)) {
    found.push_back(fs::path(file).lexically_relative(root).string());
  }
  return found;
}

TEST(Paths, FoldersAndGlobsGiveTheirFilesInNameOrder) {
  const Scratch scratch;
  const auto root = scratch.path() / "set[1]";
  for (const char* name : {"b.txt", "a.txt", "README.md", "sub/c.txt", ".hidden", ".git/d.txt"}) {
    scratch.write(root / name, "x");
  }
  EXPECT_EQ(names(root, ""), (Strings{"README.md", "a.txt", "b.txt", "sub/c.txt"}));
  EXPECT_EQ(names(root, "*.txt"), (Strings{"a.txt", "b.txt"}));
  EXPECT_EQ(names(root, "s*"), Strings{"sub/c.txt"});
  EXPECT_EQ(names(root, "b.txt"), Strings{"b.txt"});
  EXPECT_EQ(names(root, "**/[acd].txt"), (Strings{"a.txt", "sub/c.txt"}));
  EXPECT_EQ(names(root, "**"), names(root, ""));
}

TEST(Paths, ASavedDatasetGivesTheFilesOfOneSplit) {
  const Scratch scratch;
  scratch.write("dataset_dict.json", R"({"splits": ["train", "test"]})");
  for (const fs::path split : {"train", "test"}) {
    scratch.write(split / "state.json", R"({"_data_files": [{"filename": "data-0.arrow"}]})");
    for (const char* name : {"dataset_info.json", "data-0.arrow", "cache-1.arrow"}) {
      scratch.write(split / name, "{}");
    }
  }
  EXPECT_EQ(names(scratch.path(), "", "train"), Strings{"train/data-0.arrow"});
  EXPECT_EQ(names(scratch.path(), "test"), Strings{"test/data-0.arrow"});
  EXPECT_THAT([&] { names(scratch.path(), ""); }, refuses("train, test"));
}

TEST(Paths, NumbersInNamesGoByTheirValue) {
  Strings sorted{"b", "a10", "a2.x", "a", "a02.w", "a1b3", "a1b20"};
  std::ranges::sort(sorted, naturally_before);
  EXPECT_EQ(sorted, (Strings{"a", "a1b3", "a1b20", "a02.w", "a2.x", "a10", "b"}));
}

TEST(Paths, TheReadmeOfADataSetIsNotData) {
  const Scratch scratch;
  for (const char* name : {"a.jsonl", "README.md", "LICENSE"}) scratch.write(name, "x");
  EXPECT_EQ(names(scratch.path(), ""), Strings{"a.jsonl"});
}

TEST(Paths, FindingNothingIsAnError) {
  const Scratch scratch;
  EXPECT_THAT([&] { names(scratch.path(), ""); }, refuses("no files"));
  EXPECT_THAT([&] { names(scratch.path(), "*.txt"); }, refuses("*.txt", "no file matches"));
  EXPECT_THAT([&] { names(scratch.path(), "a.txt"); }, refuses("a.txt", "no such file"));
  EXPECT_THAT([&] { names(scratch.path(), "**/a.txt"); }, refuses("no file matches"));
}

}  // namespace
}  // namespace ingot::data
