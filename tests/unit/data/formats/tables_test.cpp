// Windows of Parquet and Arrow files. tests/cli/test_files.py has the types that pyarrow writes.
#ifdef INGOT_PARQUET

#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "data/formats/reading.h"

namespace ingot::data {
namespace {

using test::opened;
using test::read_window;
using test::reading;
using test::records;
using test::refuses;
using test::Strings;

struct Values {
  std::string name;
  std::shared_ptr<arrow::DataType> type;
  Json rows;
};

/// The table in each format, by file name.
std::vector<std::pair<std::string, std::string>> files_of(const std::vector<Values>& columns,
                                                          int64_t group_rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const auto& [name, type, rows] : columns) {
    fields.push_back(arrow::field(name, type));
    arrays.push_back(*arrow::json::ArrayFromJSONString(type, rows.dump()));
  }
  const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
  std::vector<std::pair<std::string, std::string>> files;
  for (const std::string name : {"a.parquet", "stream.arrow", "file.arrow"}) {
    const auto sink = *arrow::io::BufferOutputStream::Create();
    if (name == "a.parquet") {
      const auto small_pages =
          parquet::WriterProperties::Builder().write_batch_size(7)->data_pagesize(20)->build();
      EXPECT_TRUE(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, group_rows,
                                             small_pages)
                      .ok());
    } else {
      const auto writer = name == "file.arrow"
                              ? *arrow::ipc::MakeFileWriter(sink, table->schema())
                              : *arrow::ipc::MakeStreamWriter(sink, table->schema());
      EXPECT_TRUE(writer->WriteTable(*table, group_rows).ok() && writer->Close().ok());
    }
    files.emplace_back(name, (*sink->Finish())->ToString());
  }
  return files;
}

TEST(Tables, WindowsHoldEachRowOnceInAnyOrder) {
  Json texts;
  Json ids;
  Strings want_texts;
  Strings want_ids;
  for (int row = 0; row < 500; ++row) {
    want_texts.push_back(row % 9 == 0 ? "" : "text " + std::to_string(row));
    texts.push_back(row % 18 == 0 ? Json() : Json(want_texts.back()));
    ids.push_back({row, 7});
    want_ids.push_back(std::to_string(row) + " 7/");
  }
  const std::vector<Values> columns = {{"input_ids", arrow::list(arrow::int32()), ids},
                                       {"Text", arrow::utf8(), texts}};
  for (const int64_t group_rows : {3, 130, 500}) {
    for (const auto& [name, bytes] : files_of(columns, group_rows)) {
      for (const auto& [field, want] : {std::pair{"text", want_texts}, {"input_ids", want_ids}}) {
        const ReadOptions options{.text_field = field, .window_bytes = 700};
        EXPECT_EQ(records(name, bytes, options), want) << name;
        const auto file = opened(name, bytes, options);
        ASSERT_GT(file->windows(), 3) << name;
        Strings all;
        for (int64_t window = *file->windows() - 1; window >= 0; --window) {
          Strings found;
          read_window(*file, window, found);
          all.insert(all.begin(), found.begin(), found.end());
        }
        EXPECT_EQ(all, want) << name;
      }
    }
  }
}

TEST(Tables, ChatsLoseTheNullsThatAStructAdds) {
  const auto message = arrow::struct_(
      {{"content", arrow::utf8()}, {"name", arrow::utf8()}, {"role", arrow::utf8()}});
  const auto chats = Json::parse(R"([[{"role": "user", "content": "Hi"}], null, []])");
  for (const auto& [name, bytes] : files_of({{"messages", arrow::list(message), chats}}, 2)) {
    EXPECT_EQ(records(name, bytes), (Strings{R"([{"role":"user","content":"Hi"}])", "", ""}));
  }
}

TEST(Tables, ABadRowIsReportedWithItsNumberOrSkipped) {
  const std::vector<Values> columns = {
      {"attention_mask", arrow::list(arrow::int8()), Json::parse("[[1, 0], [1], [1], [1]]")},
      {"input_ids", arrow::large_list(arrow::int64()), Json::parse("[[5, 6], [7], [-1], [8]]")}};
  for (const auto& [name, bytes] : files_of(columns, 2)) {
    EXPECT_THAT(reading(name, bytes), refuses(name + ", row 3", "holds -1"));
    EXPECT_EQ(records(name, bytes, {.skip_bad_rows = true}),
              (Strings{"5 6/10", "7/1", "bad at " + name + ", row 3", "8/1"}));
    EXPECT_THAT(reading(name, bytes, {.text_field = "body"}),
                refuses(name, "attention_mask, input_ids"));
  }
}

TEST(Tables, DamageAnywhereIsAnInputErrorAndNoCrash) {
  const auto texts = Json::parse(R"(["one", "two", null, "four"])");
  for (const auto& [name, bytes] : files_of({{"text", arrow::utf8(), texts}}, 3)) {
    EXPECT_THAT(reading(name, bytes.substr(0, bytes.size() - 20)), refuses(name, "cut short"));
    for (size_t offset = 0; offset < bytes.size(); ++offset) {
      auto damaged = bytes;
      damaged[offset] ^= 0x55;
      const auto read_or_refuse = [&] {
        try {
          records(name, damaged);
        } catch (const InputError&) {
        }
      };
      EXPECT_NO_THROW(read_or_refuse()) << name << " at " << offset;
    }
  }
  EXPECT_THAT(reading("a.parquet", "text\n"), refuses("neither Parquet nor Arrow"));
  EXPECT_THAT(reading("a.parquet", "version https://git-lfs.github.com/spec/v1\n"),
              refuses("Git LFS"));
}

}  // namespace
}  // namespace ingot::data

#endif
