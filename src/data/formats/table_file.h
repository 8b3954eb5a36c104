#pragma once

#include <arrow/type_fwd.h>
#include <parquet/exception.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "data/formats/record_maker.h"
#include "data/formats/records.h"

// What Parquet and Arrow files share. Only for builds with INGOT_PARQUET.
namespace ingot::data {

/// The value, or a ParquetException.
template <class Value>
Value checked(arrow::Result<Value> result) {
  PARQUET_THROW_NOT_OK(result.status());
  return std::move(result).ValueUnsafe();
}

/// The InputError for what the libraries threw at a file.
InputError unreadable_table(const std::string& name, const parquet::ParquetException& error);

/// The windows of a file whose rows lie in groups. The groups' bytes are laid end to end, and each
/// row is taken for an equal part of its group.
class TableFile : public RecordFile {
 public:
  Content content() const final { return fields_.content; }
  std::optional<int64_t> windows() const final;
  double share_read() const final { return share_; }
  bool read(int64_t window, const RecordVisitor& visit) final;
  void expect(int64_t window) final;

 protected:
  /// A packed file is first unpacked to a temporary one, since both formats need to jump about.
  TableFile(const fs::path& path, std::string name, ReadOptions options);
  /// For a format that has its bytes from elsewhere than `source`.
  TableFile(std::string name, ReadOptions options);

  /// For the format's constructor, in this order. `anywhere`: any row of the group is quick to
  /// reach.
  void choose_columns(const arrow::Schema& schema);
  void add_group(int64_t bytes, bool anywhere);

  virtual int64_t rows_in(size_t group) = 0;
  /// The columns of `fields()` for at least one and at most `most` rows, from row `first` on.
  virtual arrow::ArrayVector rows(size_t group, int64_t first, int64_t most) = 0;
  virtual void expect_group(size_t /*group*/) {}
  /// Lets the system take back the pages that were read.
  virtual void release();

  /// A reader of the mapped file that copies nothing.
  std::shared_ptr<arrow::io::BufferReader> source() const;
  /// To be called for each small part of the file that was touched: it frees them now and then.
  void touched();
  /// Runs `hop`, which goes from header to header, without the system reading all in between.
  void without_read_ahead(const std::function<void()>& hop) const;

  int64_t window_count() const;
  const Fields& fields() const { return fields_; }
  const ReadOptions& options() const { return options_; }

 private:
  size_t group_at(int64_t offset) const;
  /// The first row of the group that starts at or after `offset`.
  int64_t row_at(size_t group, int64_t offset);
  bool visit_rows(size_t group, int64_t first, int64_t end, const RecordVisitor& visit);
  std::string place(size_t group, int64_t row);

  std::string name_;
  ReadOptions options_;
  std::unique_ptr<MappedFile> file_;
  Fields fields_;
  RecordMaker maker_;
  std::vector<int64_t> offsets_ = {0};      // of each group, and of the end
  std::vector<int64_t> rows_before_ = {0};  // of the groups counted so far
  bool anywhere_ = true;
  int touches_ = 0;
  double share_ = 0;
};

}  // namespace ingot::data
