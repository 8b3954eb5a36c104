#include "data/documents.h"

#include "support/scratch.h"

namespace ingot::data {
namespace {

using test::refuses;
using test::Scratch;
using Strings = std::vector<std::string>;

Strings documents(const std::string& name, std::string_view bytes, const char* field = "text") {
  Strings found;
  for_each_document(Scratch().write(name, bytes), field, [&](std::string_view text) {
    found.emplace_back(text);
    return true;
  });
  return found;
}

auto reading(const std::string& name, const std::string& bytes) {
  return [=] { documents(name, bytes); };
}

TEST(Documents, ATextFileIsOneWhateverItsSuffix) {
  for (const char* name : {"a.txt", "A.TXT", "a.md", "notes"}) {
    EXPECT_EQ(documents(name, "one\r\n\r\ntwo"), Strings{"one\n\ntwo"});
  }
  EXPECT_EQ(documents("a.txt", ""), Strings{""});
}

TEST(Documents, JsonLinesHoldOnePerRowAndBlankLinesAreNoRows) {
  EXPECT_EQ(documents("a.JSONL",
                      "\uFEFF{\"text\": \"a\"}\r\n\r\n{\"text\": null}\n \n{\"text\": \"\"}\n"
                      "{\"id\": 1, \"text\": \"\\u00e9\\r\\n\"}"),
            (Strings{"a", "", "", "é\r\n"}));
  EXPECT_EQ(documents("a.jsonl", R"({"text": "a", "body": "b"})", "body"), Strings{"b"});
}

TEST(Documents, OnlyALineFeedEndsARow) {
  EXPECT_EQ(documents("a.jsonl", "{\"text\":\r\"a\u2028b\xC2\x85\"}\n"),
            Strings{"a\u2028b\xC2\x85"});
}

TEST(Documents, JsonLinesMayBeWindows1252) {
  EXPECT_EQ(documents("a.jsonl", "{\"text\": \"sch\xF6n\"}"), Strings{"schön"});
}

TEST(Documents, NothingIsParsedAfterTheVisitorStops) {
  int visits = 0;
  for_each_document(Scratch().write("a.jsonl", "{\"text\": \"a\"}\nbroken"), "text",
                    [&](std::string_view) { return ++visits < 1; });
  EXPECT_EQ(visits, 1);
}

TEST(Documents, ABadRowIsReportedWithFileAndLine) {
  const std::string good = "{\"text\": \"a\"}\n\n";
  EXPECT_THAT(reading("a.jsonl", good + R"({"text": "b)"), refuses("a.jsonl:3", "not valid JSON"));
  EXPECT_THAT(reading("a.jsonl", good + "[1]"), refuses("a.jsonl:3", "not a JSON object"));
  EXPECT_THAT(reading("a.jsonl", good + R"({"text": 7})"), refuses("a.jsonl:3", "holds 7"));
  EXPECT_THAT(reading("a.jsonl", good + R"({"id": 1, "Text": "b"})"),
              refuses("a.jsonl:3", "id, Text", "data.text_field=Text"));
}

TEST(Documents, OtherFormatsAreRefusedByName) {
  EXPECT_THAT(reading("a.jsonl", R"({"messages": []})"), refuses("a.jsonl:1", "chat"));
  EXPECT_THAT(reading("a.CSV", "text\na"), refuses("CSV"));
  EXPECT_THAT(reading("a.parquet", "x"), refuses("Parquet"));
  EXPECT_THAT(reading("a.jsonl.gz", "x"), refuses("gzip"));
  EXPECT_THAT(reading("a.npy", "x"), refuses("token ids"));
  EXPECT_TRUE(is_token_file("a.NPY") && is_token_file("a.bin"));
  EXPECT_FALSE(is_token_file("a.txt") || is_token_file("a.csv"));
}

Strings names(const fs::path& root, const std::string& path) {
  Strings found;
  for (const auto& file : expand_paths(root / path)) {
    found.push_back(file.lexically_relative(root).string());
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
  EXPECT_THAT([&] { names(scratch.path(), "**/a.txt"); }, refuses("** is not supported"));
}

}  // namespace
}  // namespace ingot::data
