#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "data/formats/record_maker.h"
#include "data/formats/records.h"
#include "data/formats/text_input.h"

namespace ingot::data {

/// A stretch of a text file: a row, or something between rows.
struct Stretch {
  static constexpr int64_t kNoMore = std::numeric_limits<int64_t>::max();

  int64_t begin = 0;
  int64_t end = 0;
  int64_t next = kNoMore;  // where to look for the one after it
  bool is_row = false;
};

/// The windows of a text file of rows. A row belongs to the window in which the search for it
/// starts, and window w is the w-th `window_bytes` units of the file.
class RowFile : public RecordFile {
 public:
  Content content() const final { return fields_.content; }
  std::optional<int64_t> windows() const final { return windows_; }
  double share_read() const final { return share_; }
  bool read(int64_t window, const RecordVisitor& visit) final;

 protected:
  RowFile(TextInput input, ReadOptions options);

  /// For the format's constructor. `by_lines`: every line feed ends a row, so that a window can be
  /// found without reading those before it.
  void start_at(int64_t first_row, bool by_lines);
  void set_fields(Fields fields) { fields_ = std::move(fields); }

  virtual Stretch scan(int64_t from) = 0;
  /// The cells of `fields()` in the row last scanned. Throws BadRow or DecodingError.
  virtual Cells cells(const Stretch& row) = 0;
  virtual std::string place(int64_t position) { return input_.place(position); }

  TextInput& input() { return input_; }
  const ReadOptions& options() const { return options_; }
  const Fields& fields() const { return fields_; }

 private:
  int64_t start_of(int64_t window);
  /// A window's stretches start before this.
  int64_t limit_of(int64_t window);

  TextInput input_;
  ReadOptions options_;
  Fields fields_{.names = {options_.text_field}};
  RecordMaker maker_;
  bool by_lines_ = false;
  std::vector<int64_t> starts_;  // of the windows found so far
  std::optional<int64_t> windows_;
  double share_ = 0;
};

}  // namespace ingot::data
