#include "data/formats/reading.h"

namespace ingot::data {
namespace {

using test::opened;
using test::reading;
using test::records;
using test::refuses;
using test::repeated;
using test::Strings;

const ReadOptions kSkipping{.skip_bad_rows = true};
const Strings kChat = {R"([{"role":"user","content":"Hi"},{"role":"assistant","content":"Yo"}])"};

TEST(Formats, WhatHasNoReaderIsRefusedByName) {
  EXPECT_THAT(reading("a.npy", "x"), refuses("a.npy", "token ids"));
  EXPECT_THAT(reading("a.jsonl.xz", "x"), refuses("xz", "unpack"));
  EXPECT_THAT(reading("a.tar.gz", "x"), refuses("tar"));
  EXPECT_THAT(reading("a.XLSX", "x"), refuses("workbook", "CSV"));
  EXPECT_THAT(reading("a.jsonl", "PAR1\x15\x04"), refuses("suffix .parquet"));
  EXPECT_THAT(reading("a.csv", "version https://git-lfs.github.com/spec/v1\n"), refuses("Git LFS"));
}

TEST(Formats, NamesTellTextAndSideFiles) {
  EXPECT_TRUE(names_plain_text("a.TXT.gz") && names_plain_text("notes"));
  EXPECT_FALSE(names_plain_text("a.JSONL.ZST") || names_plain_text("a.bin"));
  EXPECT_TRUE(names_side_file("train/state.json") && names_side_file("cache-1f.arrow"));
  EXPECT_FALSE(names_side_file("data-00000-of-00001.arrow") || names_side_file("train.json"));
}

TEST(JsonLines, BlankLinesAreNoRowsAndNullsAreEmptyOnes) {
  EXPECT_EQ(records("a.JSONL",
                    "\uFEFF{\"text\": \"a\"}\r\n\r\n{\"text\": null}\n \n{\"text\": \"\"}\nnull\n"
                    "\uFEFF{\"id\": 1, \"Text\": \"\\u00e9\\r\\n\"}"),
            (Strings{"a", "", "", "", "é\r\n"}));
  EXPECT_EQ(records("a.jsonl", ""), Strings{});
}

TEST(JsonLines, OnlyALineFeedEndsARow) {
  EXPECT_EQ(records("a.jsonl", "{\"text\":\r\"a\u2028b\xC2\x85\"}\n"), Strings{"a\u2028b\xC2\x85"});
}

TEST(JsonLines, WhatPythonWritesIsRead) {
  EXPECT_EQ(records("a.jsonl", R"({"x": [NaN, -Infinity], "text": "NaN \\ud800 \ud83d\ude42"}
{"text": NaN}
{"id": 123456789012345678901234567890, "y": "\udc00", "text": "a\ud83d"}
{"text": "first", "text": "last"})"),
            (Strings{"NaN \\ud800 🙂", "", "a\uFFFD", "last"}));
}

TEST(JsonLines, NothingIsParsedAfterTheVisitorStops) {
  int visits = 0;
  opened("a.jsonl", "{\"text\": \"a\"}\nbroken")->read(0, [&](const Record&) {
    return ++visits < 1;
  });
  EXPECT_EQ(visits, 1);
}

TEST(JsonLines, ABadRowIsReportedWithFileAndLineOrSkipped) {
  const std::string good = "{\"text\": \"ä\"}\n";
  const std::pair<std::string, const char*> faults[] = {
      {R"({"text": "b)", "not valid JSON"},
      {R"({"text": "b")", "not valid JSON"},
      {"[1]", "not a JSON object"},
      {R"({"text": 7})", "holds 7"},
      {R"({"id": 1, "txt": "b"})", "only id, txt\n  fix: set data.text_field=txt"},
      {"{\"text\": \"\xF6\"}", "(0xf6)"},
      {R"({"text": "b", "x": )" + repeated("[", 100'000) + repeated("]", 100'000) + "}",
       "100 deep"},
  };
  for (const auto& [row, cause] : faults) {
    EXPECT_THAT(reading("a.jsonl", good + "\n" + row), refuses("a.jsonl:3", cause));
    EXPECT_THAT(reading("a.jsonl", row + "\n" + good), refuses("a.jsonl:1", cause));
    EXPECT_EQ(records("a.jsonl", row + "\n" + good + row + "\n" + good, kSkipping),
              (Strings{"bad at a.jsonl:1", "ä", "bad at a.jsonl:3", "ä"}));
  }
}

TEST(Fields, AMissingOneIsRefusedAtOpeningEvenWhenRowsAreSkipped) {
  const std::string row = R"({"question": "a", "answer": "b"})";
  EXPECT_THAT([&] { opened("a.jsonl", row, kSkipping); },
              refuses("a.jsonl:1", "question, answer", "data.text_field", "data.prompt_field"));
  EXPECT_THAT(reading("a.jsonl", row, {.prompt_field = "question", .response_field = "anwser"}),
              refuses("data.response_field=answer"));
  EXPECT_THAT(reading("a.jsonl", row, {.messages_field = "chat"}), refuses("data.messages_field"));
  EXPECT_THAT(reading("a.csv", "Text,TEXT\na,b"), refuses("both \"Text\" and \"TEXT\""));
}

TEST(Fields, ANamedOneWinsThenChatsThenTextThenIds) {
  const auto row = R"({"input_ids": [1], "text": "a", "body": "b", "messages": )" + kChat[0] + "}";
  EXPECT_EQ(records("a.jsonl", row), kChat);
  EXPECT_EQ(records("a.jsonl", row, {.text_field = "body"}), Strings{"b"});
  EXPECT_EQ(records("a.jsonl", row, {.text_field = "input_ids"}), Strings{"1/"});
  EXPECT_EQ(records("a.jsonl", R"({"input_ids": [1], "messages": 2, "text": "a"})"), Strings{"a"});
}

TEST(Chats, EverySpellingGivesTheSameMessages) {
  for (const auto& row : {
           R"({"messages": )" + kChat[0] + R"(, "tools": null})",
           R"({"messages": )" + Json(kChat[0]).dump() + "}",
           std::string(R"({"conversations": [{"from": "human", "value": "Hi", "weight": null},)"
                       R"({"value": "Yo", "from": "gpt"}]})"),
           std::string(R"({"messages": {"role": ["user", "assistant"], "content": ["Hi", "Yo"]}})"),
       }) {
    EXPECT_EQ(records("a.jsonl", row), kChat) << row;
  }
  EXPECT_EQ(
      records("a.csv", "q,a\n\u00A0Hi ,\"Yo\n\"\n", {.prompt_field = "q", .response_field = "a"}),
      kChat);
}

TEST(Chats, ToolsAndTheSystemTurnAreKept) {
  EXPECT_EQ(records("a.jsonl",
                    R"({"messages": [{"role": "assistant", "tool_calls": [1]}], "tools": "[2]"})"),
            Strings{R"([{"role":"assistant","content":null,"tool_calls":[1]}][2])"});
  EXPECT_EQ(records("a.jsonl", "{\"q\": \"6*7\", \"a\": 42}\n{\"q\": \"?\", \"a\": null}",
                    {.prompt_field = "q", .response_field = "a", .system = "Add."}),
            (Strings{R"([{"role":"system","content":"Add."},{"role":"user","content":"6*7"},)"
                     R"({"role":"assistant","content":"42"}])",
                     ""}));
}

TEST(Chats, ABrokenOneIsExplained) {
  EXPECT_THAT(reading("a.jsonl", R"({"messages": ["Hi"]})"), refuses("message 1", "not an object"));
  EXPECT_THAT(reading("a.jsonl", R"({"messages": [{"content": "a"}]})"), refuses("no role"));
  EXPECT_THAT(reading("a.jsonl", R"({"messages": [{"role": "user"}]})"), refuses("no content"));
  EXPECT_THAT(reading("a.jsonl", R"({"messages": 3})"), refuses("not a list"));
  EXPECT_THAT(reading("a.csv", "messages\n\"[{'role': 'user'}]\""),
              refuses("a.csv:2", "json.dumps"));
}

TEST(Tokens, RowsHaveIdsAndMayHaveAMask) {
  EXPECT_EQ(records("a.jsonl", R"({"input_ids": [5, 70000], "attention_mask": [1, 0]}
{"input_ids": [6]}
{"input_ids": []})"),
            (Strings{"5 70000/10", "6/", ""}));
  EXPECT_THAT(reading("a.jsonl", R"({"input_ids": [-100]})"), refuses("holds -100"));
  EXPECT_THAT(reading("a.jsonl", R"({"input_ids": [4294967297]})"), refuses("holds 4294967297"));
  EXPECT_THAT(reading("a.jsonl", R"({"input_ids": [1], "attention_mask": [1, 1]})"),
              refuses("same length"));
}

TEST(Json, EveryLayoutGivesTheSameRowsUnderEitherSuffix) {
  for (const char* json : {
           R"([{"text": "a]"}, {"text": "\"b"}])",
           "[\n {\n  \"text\": \"a]\"\n },\n {\"text\": \"\\\"b\"},\n]\n",
           R"(["a]", "\"b"])",
           "{\"text\": \"a]\"}\n{\"text\": \"\\\"b\"}\n",
           "{\n \"text\": \"a]\"\n}\n{\n \"text\": \"\\\"b\"\n}\n",
           R"({"text": "a]"}{"text": "\"b"})",
           "{\"version\": 1,\n \"data\": [{\"text\": \"a]\"}, {\"text\": \"\\\"b\"}], \"n\": [2]}",
       }) {
    EXPECT_EQ(records("a.json", json), (Strings{"a]", "\"b"})) << json;
    EXPECT_EQ(records("a.jsonl", json), (Strings{"a]", "\"b"})) << json;
  }
}

TEST(Json, TablesInOneObjectGiveTheirRows) {
  for (const char* json : {
           R"({"id": {"7": 1, "3": 2}, "text": {"7": "a", "3": "b"}})",
           R"({"7": {"id": 1, "text": "a"}, "3": {"id": 2, "text": "b"}})",
           R"({"columns": ["id", "text"], "index": [7, 3], "data": [[1, "a"], [2, "b"]]})",
           R"({"schema": {"fields": [{"name": "text"}]}, "data": [{"text": "a"}, {"text": "b"}]})",
           R"({"id": [1, 2], "text": ["a", "b"]})",
       }) {
    EXPECT_EQ(records("a.json", json), (Strings{"a", "b"})) << json;
  }
  EXPECT_THAT(reading("a.json", R"({"text": ["a", 5]})"), refuses("a.json, row 2", "holds 5"));
  EXPECT_THAT(reading("a.json", R"({"body": {"0": "a"}})"), refuses("data.text_field=body"));
}

TEST(Json, AnObjectOfEndlessKeysIsRefused) {
  EXPECT_THAT(
      reading("a.jsonl", R"({"text": {)" + repeated(R"("0": "a",)", 10'000) + R"("1": "b"}})"),
      refuses("10000 keys", "suffix .json"));
}

TEST(Json, OneRowIsNotTakenForAWrapper) {
  EXPECT_EQ(records("a.json", "{\"links\": [{\"to\": 1}],\n \"text\": \"a\"}"), Strings{"a"});
  EXPECT_EQ(records("a.json", "{\n\"messages\": " + kChat[0] + "}"), kChat);
  EXPECT_EQ(records("a.json", R"({"conversations": [{"messages": )" + kChat[0] + "}]}"), kChat);
}

TEST(Json, NoRowIsLeftUnreadInSilence) {
  EXPECT_THAT(reading("a.json", R"({"train": [{"text": "a"}], "test": [{"text": "b"}]})"),
              refuses("several lists", "test"));
  const auto long_list =
      "[" + repeated(R"({"text": "a"},)", 2) + R"({"text": ")" + std::string(2 << 20, 'a') + "\"}]";
  EXPECT_THAT(reading("a.json", R"({"train": )" + long_list + R"(, "test": [{"text": "b"}]})"),
              refuses("several lists", "test"));
  EXPECT_THAT(reading("a.json", long_list + "\n[]"), refuses("a.json:2", "goes on"));
  EXPECT_THAT(reading("a.json", "[\"a\",\n\"b\"", kSkipping), refuses("a.json:2", "ends inside"));
  EXPECT_THAT(reading("a.json", "[\"a\",\n{\"text\" 1}]"), refuses("a.json:2", "not valid JSON"));
}

TEST(Csv, WhatSpreadsheetsSaveGivesTheCleanRows) {
  const Strings clean = {"a, \"b\"", "c;\nö"};
  for (const char* csv : {
           "id,text\n1,\"a, \"\"b\"\"\"\n2,\"c;\nö\"\n",
           "\uFEFFid,Text\r\n1,\"a, \"\"b\"\"\"\r\n\r\n,\r\n2,\"c;\r\nö\"",
           "id,text\r1,\"a, \"\"b\"\"\"\r2,\"c;\rö\"\r",
           "id;text;;\n1;\"a, \"\"b\"\"\";;\n2;\"c;\n\xF6\"\n",
           "sep=:\nid:text\n1:\"a, \"\"b\"\"\"\n2:\"c;\nö\"\n",
           "My texts;\nid;text\n1;\"a, \"\"b\"\"\"\n2;\"c;\nö\"\n",
           "Export of \"texts\nMade,today\n\nid,text\n1,\"a, \"\"b\"\"\"\nid,text\n2,\"c;\nö\"\n",
           "id, text\n1, \"a, \"\"b\"\"\"\n2, \"c;\nö\"\n",
           "id\ttext\n1\t\"a, \"\"b\"\"\"\n2\t\"c;\nö\"\n",
           "Title\ntext\n\"a, \"\"b\"\"\"\n\"c;\nö\"\n",
       }) {
    EXPECT_EQ(records("a.CSV", csv), clean) << csv;
    EXPECT_EQ(records("a.tsv", csv), clean) << csv;
  }
  EXPECT_EQ(records("a.csv", "text\n\"\"\ntext\na, b\n"), (Strings{"", "text", "a, b"}));
  EXPECT_EQ(records("a.csv", "id,text\n1,\n"), Strings{""});
  EXPECT_EQ(records("a.csv", "\n"), Strings{});
}

TEST(Csv, QuotesAreTextInATsvThatDoesNotQuote) {
  EXPECT_EQ(records("a.tsv",
                    "id\ttext\n1\t\"Hi,\" I said\n2\t\"Yo\"\n3\t\"On and\n4\ton\"\n5\t12\" disc\n"),
            (Strings{"\"Hi,\" I said", "\"Yo\"", "\"On and", "on\"", "12\" disc"}));
}

TEST(Csv, ATitleIsNotTakenForTheHeader) {
  for (const char* csv :
       {"Export, 2024\nid,text\n1,a", "Text\nid;text\n1;a", "Title\nSubtitle\ntext\na"}) {
    EXPECT_EQ(records("a.csv", csv), Strings{"a"}) << csv;
  }
  EXPECT_EQ(records("a.csv", "text\nHello, text"), Strings{"Hello, text"});
}

TEST(Csv, ARowOfDataIsNotTakenForTheHeader) {
  EXPECT_THAT(reading("a.csv", "kind;body\ntext;a\nimage;b\n"), refuses("a.csv:1", "kind, body"));
}

TEST(Csv, ABadRowIsReportedWithFileAndLineOrSkipped) {
  const std::string head = "id,text\n1,\"a\nb\"\n";
  for (const auto& [row, cause] : {std::pair{"2,c,d", "3 cells"},
                                   {"2", "1 cell,"},
                                   {"2,\"c", "none closes"},
                                   {"2,\"c\" d", "after its closing"}}) {
    EXPECT_THAT(reading("a.csv", head + row), refuses("a.csv:4", cause));
    EXPECT_EQ(records("a.csv", head + row + "\n3,e\n", kSkipping),
              (Strings{"a\nb", "bad at a.csv:4", "e"}));
  }
}

}  // namespace
}  // namespace ingot::data
