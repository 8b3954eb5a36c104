// CSV and TSV. A quoted cell may hold line ends, so a window is found only from the one before it.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/formats/csv_header.h"
#include "data/formats/readers.h"
#include "data/formats/row_file.h"

namespace ingot::data {
namespace {

constexpr const char* kQuoteCells =
    R"(enclose such a cell in quotes, and write each quote inside it twice: "a ""b"" c")";

class CsvRows final : public RowFile {
 public:
  CsvRows(const fs::path& path, const std::string& name, const ReadOptions& options, char delimiter)
      : RowFile(TextInput(open_bytes(path, name), name), options) {
    if (auto header = find_csv_header(input(), options, delimiter)) {
      header_ = std::move(*header);
      note_lists();
      try {
        set_fields(choose_fields(header_.columns, options));
      } catch (const BadRow& fault) {
        throw fault.at(place(header_.stretch.begin));
      }
      const int64_t end = header_.stretch.end;
      lines_end_in_cr_ = input().at(end) == '\r';
      only_in_cr_ = lines_end_in_cr_ && input().find("\n", end, end + 3) >= end + 3;
    }
    start_at(header_.stretch.next, /*by_lines=*/false);
  }

 private:
  /// A column of lists shows in its first cell.
  void note_lists() {
    Stretch first = header_.stretch;
    do {
      if (first.next >= TextInput::kHead) return;
      first = scan(first.next);
    } while (!first.is_row);
    for (size_t index = 0; index < std::min(row_.cells.size(), header_.columns.size()); ++index) {
      header_.columns[index].may_hold_lists = input().at(row_.cells[index].begin) == '[';
    }
  }

  Stretch scan(int64_t from) override {
    row_ = scan_csv(input(), header_.dialect, from, from + kMaxRowBytes + 1);
    if (row_.stretch.end - from > kMaxRowBytes) throw oversized_row(place(from));
    if (repeats_header()) row_.stretch.is_row = false;
    return row_.stretch;
  }

  /// Files that were joined keep their headers. With one column, that could as well be a text.
  bool repeats_header() {
    const auto& columns = header_.columns;
    if (columns.size() == 1 || row_.cells.size() != columns.size()) return false;
    const auto length = [](const Stretch& row) { return row.end - row.begin; };
    if (length(row_.stretch) > length(header_.stretch) + std::ssize(kUtf8Mark)) return false;
    try {
      return std::ranges::equal(
          row_.cells, columns, [&](const CsvCell& cell, const Column& column) {
            const auto text = text_of(input(), cell);
            return text == column.name || text == std::string(kUtf8Mark) + column.name;
          });
    } catch (const DecodingError&) {
      return false;
    }
  }

  void check_shape() const {
    if (row_.fault == CsvRow::Fault::kUnclosedQuote) {
      throw BadRow("a quote opens a cell in this row, and none closes it", kQuoteCells);
    }
    if (row_.fault == CsvRow::Fault::kTextAfterQuote) {
      throw BadRow("a quoted cell in this row goes on after its closing quote", kQuoteCells);
    }
    const size_t width = header_.columns.size();
    size_t filled = row_.cells.size();
    while (filled > width && row_.cells[filled - 1].begin == row_.cells[filled - 1].end) --filled;
    if (filled > width || filled <= std::ranges::max(fields().columns) ||
        row_.fault != CsvRow::Fault::kNone) {
      throw BadRow(fmt::format("this row has {} cell{}, but the header has {}", row_.cells.size(),
                               row_.cells.size() == 1 ? "" : "s", width),
                   fmt::format("if a cell holds a {:?} or a line end, {}",
                               header_.dialect.delimiter, kQuoteCells));
    }
  }

  Cells cells(const Stretch& /*row*/) override {
    check_shape();
    Cells cells;
    for (size_t index = 0; index < fields().columns.size(); ++index) {
      auto& text = texts_[index];
      text = text_of(input(), row_.cells[fields().columns[index]]);
      // Whatever gave the rows their line ends gave the same to the lines inside a cell.
      if (lines_end_in_cr_) append_with_line_feeds(std::exchange(text, ""), text);
      if (only_in_cr_) std::ranges::replace(text, '\r', '\n');
      cells[index].emplace<std::string_view>(text);
    }
    return cells;
  }

  CsvHeader header_;
  bool lines_end_in_cr_ = false;
  bool only_in_cr_ = false;
  CsvRow row_;
  std::array<std::string, std::tuple_size_v<Cells>> texts_;
};

}  // namespace

std::unique_ptr<RecordFile> open_csv(const fs::path& path, const std::string& name,
                                     const ReadOptions& options) {
  return std::make_unique<CsvRows>(path, name, options, ',');
}

std::unique_ptr<RecordFile> open_tsv(const fs::path& path, const std::string& name,
                                     const ReadOptions& options) {
  return std::make_unique<CsvRows>(path, name, options, '\t');
}

}  // namespace ingot::data
