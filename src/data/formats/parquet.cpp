// Parquet. A group is a row group, and its size is that of the columns that are read.
#include "data/formats/remote_parquet.h"

#ifdef INGOT_PARQUET

#include <arrow/array/builder_binary.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <functional>

#include "data/formats/readers.h"
#include "data/formats/remote_bytes.h"
#include "data/formats/table_file.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

/// Rows that are decoded at a time.
constexpr int64_t kBatchRows = 64;
/// Where a row is reached only through those before it, a group may have this many windows.
constexpr int64_t kMostWindowsPassed = 32;
/// A download of up to this many windows is soon over.
constexpr int64_t kMostWindowsAtOnce = 32;

/// Gives one column of a row group, kBatchRows rows at a time, or null after the last.
using Batches = std::function<std::shared_ptr<arrow::Array>()>;

void collect_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) collect_leaves(child, leaves);
}

/// A dictionary can make a column far smaller than what it holds.
int64_t content_bytes(const parquet::ColumnChunkMetaData& chunk, bool is_top_level) {
  constexpr int64_t kUsualText = 1024;
  constexpr int64_t kUsualNumber = 4;
  const auto sizes = chunk.size_statistics();
  const bool is_hidden_text =
      is_top_level && chunk.has_dictionary_page() && chunk.type() == parquet::Type::BYTE_ARRAY;
  const int64_t decoded = sizes && sizes->unencoded_byte_array_data_bytes
                              ? *sizes->unencoded_byte_array_data_bytes
                              : std::clamp<int64_t>(chunk.num_values(), 0, int64_t{1} << 40) *
                                    (is_hidden_text ? kUsualText : kUsualNumber);
  return std::max(chunk.total_uncompressed_size(), decoded);
}

/// What the library reads of a column chunk, in one piece.
hub::ByteRange stored_range(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t pages = chunk.data_page_offset();
  const int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  return {dictionary > 0 ? std::min(dictionary, pages) : pages, chunk.total_compressed_size()};
}

std::shared_ptr<arrow::Array> next_strings(parquet::ByteArrayReader& reader) {
  arrow::LargeBinaryBuilder strings;
  while (strings.length() < kBatchRows && reader.HasNext()) {
    int16_t level = 0;
    int64_t present = 0;
    parquet::ByteArray value;
    if (reader.ReadBatch(1, &level, nullptr, &value, &present) == 0) break;
    PARQUET_THROW_NOT_OK(present > 0 ? strings.Append(value.ptr, value.len) : strings.AppendNull());
  }
  return strings.length() > 0 ? checked(strings.Finish()) : nullptr;
}

class ParquetFile final : public TableFile {
 public:
  ParquetFile(const fs::path& path, const std::string& name, const ReadOptions& options)
      : TableFile(path, name, options) {
    open(source());
  }

  ParquetFile(const InputFile& file, const ReadOptions& options, const std::stop_token& stop)
      : TableFile(file.name(), options), remote_(std::make_shared<RemoteBytes>(file, stop)) {
    open(remote_);
  }

  /// Tiny groups would be many requests, and a huge one is better downloaded a file ahead.
  bool has_handy_groups() const {
    constexpr int64_t kMostGroupsPerWindow = 16;
    const int64_t groups = metadata_->num_row_groups();
    return groups <= kMostGroupsPerWindow * window_count() &&
           window_count() <= kMostWindowsAtOnce * groups;
  }

 private:
  void open(std::shared_ptr<arrow::io::RandomAccessFile> bytes) {
    parquet::ArrowReaderProperties settings(/*use_threads=*/false);
    settings.set_pre_buffer(false);
    settings.set_batch_size(kBatchRows);
    parquet::ReaderProperties checking;
    checking.set_page_checksum_verification(true);
    reader_ = checked(parquet::arrow::FileReader::Make(
        arrow::default_memory_pool(), parquet::ParquetFileReader::Open(std::move(bytes), checking),
        settings));
    metadata_ = reader_->parquet_reader()->metadata();
    std::shared_ptr<arrow::Schema> schema;
    PARQUET_THROW_NOT_OK(reader_->GetSchema(&schema));
    choose_columns(*schema);
    for (const size_t column : fields().columns) {
      collect_leaves(reader_->manifest().schema_fields[column], leaves_.emplace_back());
    }
    for (int group = 0; group < metadata_->num_row_groups(); ++group)
      measure(*metadata_->RowGroup(group));
  }

  void release() override { remote_ ? remote_->release() : TableFile::release(); }

  void expect_group(size_t group) override {
    if (!remote_) return;
    const auto chunks = metadata_->RowGroup(static_cast<int>(group));
    for (const auto& leaves : leaves_) {
      for (const int leaf : leaves) remote_->expect(stored_range(*chunks->ColumnChunk(leaf)));
    }
  }

  /// One string to a row, so that a page's header says how many rows it has.
  bool is_flat(const std::vector<int>& leaves) const {
    if (leaves.size() != 1) return false;
    const auto* schema = metadata_->schema();
    const auto* leaf = schema->Column(leaves[0]);
    return leaf->physical_type() == parquet::Type::BYTE_ARRAY &&
           leaf->max_repetition_level() == 0 && schema->GetColumnRoot(leaves[0])->is_primitive();
  }

  void measure(const parquet::RowGroupMetaData& group) {
    int64_t bytes = 0;
    bool all_flat = true;
    for (const auto& leaves : leaves_) {
      all_flat &= is_flat(leaves);
      for (const int leaf : leaves)
        bytes += content_bytes(*group.ColumnChunk(leaf), is_flat(leaves));
    }
    add_group(bytes, all_flat || bytes <= kMostWindowsPassed * options().window_bytes);
  }

  /// Passes over whole pages without unpacking them.
  Batches flat_batches(int group, int leaf, int64_t first) {
    const auto to_skip = std::make_shared<int64_t>(first);
    auto pages = reader_->parquet_reader()->RowGroup(group)->GetColumnPageReader(leaf);
    pages->set_data_page_filter([this, to_skip](const parquet::DataPageStats& page) {
      touched();
      if (*to_skip == 0 || page.num_values > *to_skip) return false;
      *to_skip -= page.num_values;
      return true;
    });
    const auto reader = std::static_pointer_cast<parquet::ByteArrayReader>(
        parquet::ColumnReader::Make(metadata_->schema()->Column(leaf), std::move(pages)));
    if (first > 0) {
      without_read_ahead([&] { reader->HasNext(); });
      reader->Skip(std::exchange(*to_skip, 0));
    }
    return [reader] { return next_strings(*reader); };
  }

  Batches nested_batches(int group, const std::vector<int>& leaves, int64_t first) {
    const std::shared_ptr reader = checked(reader_->GetRecordBatchReader({group}, leaves));
    auto next = [this, reader] {
      touched();
      const auto batch = checked(reader->Next());
      return batch ? batch->column(0) : nullptr;
    };
    for (int64_t row = 0; row < first && next(); row += kBatchRows) continue;
    return next;
  }

  int64_t rows_in(size_t group) override {
    return metadata_->RowGroup(static_cast<int>(group))->num_rows();
  }

  arrow::ArrayVector rows(size_t group, int64_t first, int64_t most) override {
    try {
      return decode(group, first, most);
    } catch (const parquet::ParquetException&) {
      if (!remote_ || !remote_->take_whole()) throw;  // a part may have been damaged on its way
    }
    batch_.clear();
    return decode(group, first, most);
  }

  /// Goes on from the batch in hand if that is the same or the one before.
  arrow::ArrayVector decode(size_t group, int64_t first, int64_t most) {
    const int64_t start = first - first % kBatchRows;
    if (batch_.empty() || group != group_ || (start != start_ && start != start_ + kBatchRows)) {
      batch_.clear();
      open_columns(static_cast<int>(group), start);
    }
    if (batch_.empty() || start != start_) {
      batch_.clear();
      batch_ = next_batch(std::min(kBatchRows, rows_in(group) - start));
    }
    group_ = group;
    start_ = start;
    auto columns = batch_;
    for (auto& column : columns) column = column->Slice(first - start, most);
    return columns;
  }

  void open_columns(int group, int64_t first) {
    columns_.clear();
    for (const auto& leaves : leaves_) {
      columns_.push_back(is_flat(leaves) ? flat_batches(group, leaves[0], first)
                                         : nested_batches(group, leaves, first));
    }
  }

  arrow::ArrayVector next_batch(int64_t length) {
    arrow::ArrayVector batch;
    for (const auto& next : columns_) {
      batch.push_back(next());
      if (!batch.back() || batch.back()->length() != length) {
        throw parquet::ParquetException("a column has another length than its row group");
      }
      PARQUET_THROW_NOT_OK(batch.back()->Validate());
    }
    return batch;
  }

  std::shared_ptr<RemoteBytes> remote_;  // null for a file on this machine
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<std::vector<int>> leaves_;  // of each column that is read
  std::vector<Batches> columns_;
  arrow::ArrayVector batch_;  // the rows of `group_` from `start_` on
  size_t group_ = 0;
  int64_t start_ = 0;
};

}  // namespace

std::unique_ptr<RecordFile> open_parquet(const fs::path& path, const std::string& name,
                                         const ReadOptions& options) {
  try {
    return std::make_unique<ParquetFile>(path, name, options);
  } catch (const parquet::ParquetException& error) {
    throw unreadable_table(name, error);
  }
}

std::unique_ptr<RecordFile> open_by_row_group(const InputFile& file, const ReadOptions& options,
                                              const std::stop_token& stop) {
  if (!lower_case(file.name()).ends_with(".parquet") ||
      file.size() <= kMostWindowsAtOnce * options.window_bytes || !file.comes_in_parts()) {
    return nullptr;
  }
  try {
    auto parquet = std::make_unique<ParquetFile>(file, options, stop);
    if (!parquet->has_handy_groups()) return nullptr;
    return parquet;
  } catch (const parquet::ParquetException&) {
    return nullptr;  // the whole file shows what is wrong, or that it is only packed
  }
}

}  // namespace ingot::data

#else

namespace ingot::data {

std::unique_ptr<RecordFile> open_by_row_group(const InputFile& /*file*/,
                                              const ReadOptions& /*options*/,
                                              const std::stop_token& /*stop*/) {
  return nullptr;
}

}  // namespace ingot::data

#endif
