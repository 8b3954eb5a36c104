#pragma once

#include <optional>
#include <vector>

#include "data/formats/csv_scanner.h"
#include "data/formats/fields.h"

namespace ingot::data {

struct CsvHeader {
  CsvDialect dialect;
  Stretch stretch;
  std::vector<Column> columns;
};

/// Finds the header below any title, and the dialect, by the row that names a wanted field. If no
/// row does, it is the likeliest one, for the message. Nothing if the file is blank.
std::optional<CsvHeader> find_csv_header(TextInput& input, const ReadOptions& options,
                                         char usual_delimiter);

}  // namespace ingot::data
