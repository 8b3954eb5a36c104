// Arrow's stream format, which `datasets` saves, and its file format. A group is a record batch.
#ifdef INGOT_PARQUET

#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>

#include "data/formats/readers.h"
#include "data/formats/table_file.h"

namespace ingot::data {
namespace {

namespace ipc = arrow::ipc;

/// Some of the messages of a stream, by their offsets.
class ChosenMessages final : public ipc::MessageReader {
 public:
  ChosenMessages(std::shared_ptr<arrow::io::BufferReader> source, std::deque<int64_t> offsets)
      : source_(std::move(source)), offsets_(std::move(offsets)) {}

  arrow::Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override {
    if (offsets_.empty()) return nullptr;
    ARROW_RETURN_NOT_OK(source_->Seek(offsets_.front()));
    offsets_.pop_front();
    return ipc::ReadMessage(source_.get());
  }

 private:
  std::shared_ptr<arrow::io::BufferReader> source_;
  std::deque<int64_t> offsets_;
};

class ArrowFile final : public TableFile {
 public:
  ArrowFile(const fs::path& path, const std::string& name, const ReadOptions& options)
      : TableFile(path, name, options) {
    settings_.use_threads = false;
    settings_.max_recursion_depth = kMaxRowDepth;
    const bool is_stream = !checked(source()->Peek(1)).starts_with('A');
    schema_ = is_stream ? checked(ipc::RecordBatchStreamReader::Open(source(), settings_))->schema()
                        : checked(ipc::RecordBatchFileReader::Open(source(), settings_))->schema();
    choose_columns(*schema_);
    settings_.included_fields.assign(fields().columns.begin(), fields().columns.end());
    if (is_stream) {
      without_read_ahead([&] { index_stream(); });
    } else {
      index_file();
    }
  }

 private:
  void index_file() {
    file_ = checked(ipc::RecordBatchFileReader::Open(source(), settings_));
    const int64_t size = checked(source()->GetSize());
    const int batches = file_->num_record_batches();
    for (int batch = 0; batch < batches; ++batch) add_group(size / batches, /*anywhere=*/true);
  }

  void index_stream() {
    const auto stream = source();
    for (int64_t offset = 0; const auto message = checked(ipc::ReadMessage(stream.get()));
         offset = checked(stream->Tell())) {
      if (message->type() == ipc::MessageType::RECORD_BATCH) {
        batches_.push_back(offset);
        add_group(message->body_length(), /*anywhere=*/true);
      } else {
        definitions_.push_back(offset);
      }
      touched();
    }
  }

  std::shared_ptr<arrow::RecordBatch> read_from_stream(int64_t offset) const {
    std::deque messages(definitions_.begin(), std::ranges::upper_bound(definitions_, offset));
    messages.push_back(offset);
    auto chosen = std::make_unique<ChosenMessages>(source(), std::move(messages));
    return checked(
        checked(ipc::RecordBatchStreamReader::Open(std::move(chosen), settings_))->Next());
  }

  const arrow::RecordBatch& batch(size_t group) {
    if (batch_ && group == group_) return *batch_;
    auto batch = file_ ? checked(file_->ReadRecordBatch(static_cast<int>(group)))
                       : read_from_stream(batches_[group]);
    if (!batch) throw parquet::ParquetException("a record batch is missing");
    PARQUET_THROW_NOT_OK(batch->Validate());
    batch_ = std::move(batch);
    group_ = group;
    return *batch_;
  }

  int64_t rows_in(size_t group) override { return batch(group).num_rows(); }

  arrow::ArrayVector rows(size_t group, int64_t first, int64_t most) override {
    arrow::ArrayVector columns;
    for (const size_t column : fields().columns) {
      const auto& name = schema_->field(static_cast<int>(column))->name();
      columns.push_back(batch(group).GetColumnByName(name)->Slice(first, most));
    }
    return columns;
  }

  ipc::IpcReadOptions settings_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<ipc::RecordBatchFileReader> file_;  // null for a stream
  std::vector<int64_t> definitions_;                  // a stream's schema and dictionaries
  std::vector<int64_t> batches_;
  std::shared_ptr<arrow::RecordBatch> batch_;  // that of `group_`
  size_t group_ = 0;
};

}  // namespace

std::unique_ptr<RecordFile> open_arrow(const fs::path& path, const std::string& name,
                                       const ReadOptions& options) {
  try {
    return std::make_unique<ArrowFile>(path, name, options);
  } catch (const parquet::ParquetException& error) {
    throw unreadable_table(name, error);
  }
}

}  // namespace ingot::data

#endif
