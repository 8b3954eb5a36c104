#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/formats/row_file.h"
#include "data/formats/text_input.h"

// Where the rows and cells of a CSV file lie.
namespace ingot::data {

struct CsvDialect {
  enum class Quotes {
    kEnclose,  // a quote that opens a cell must also close it, and is doubled inside
    kAreText,
    kEither,  // they enclose in each row where that is well-formed
  };
  /// The delimiter of a file with one column.
  static constexpr char kNoDelimiter = '\n';

  char delimiter = ',';
  Quotes quotes = Quotes::kEnclose;
  bool padded = false;  // spaces after a delimiter belong to no cell
};

struct CsvCell {
  int64_t begin = 0;  // inside any enclosing quotes
  int64_t end = 0;
  bool quoted = false;
};

/// A row with a fault ends with its first line, so that a stray quote costs only that line.
struct CsvRow {
  enum class Fault { kNone, kUnclosedQuote, kTextAfterQuote, kTooManyCells };

  Stretch stretch;  // no row if it has only blank cells, unless it is a lone `""`
  std::vector<CsvCell> cells;
  Fault fault = Fault::kNone;
};

/// LF, CRLF or CR ends a row. Nothing from `limit` on is looked at: a row that gets there is cut.
CsvRow scan_csv(TextInput& input, const CsvDialect& dialect, int64_t from, int64_t limit);

/// With its quotes undoubled. Throws DecodingError.
std::string text_of(TextInput& input, const CsvCell& cell);

}  // namespace ingot::data
