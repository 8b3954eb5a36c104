#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "data/formats/row_file.h"
#include "data/formats/text_input.h"

// Where the rows of a JSON file lie, found by quotes and brackets alone.
namespace ingot::data {

struct JsonLayout {
  enum class Kind {
    kLines,    // a row on each line
    kValues,   // rows one after another, whatever their lines
    kList,     // [row, …]
    kWrapped,  // {…, "name": [row, …], …}
    kObject,   // one object, which may be a table: see json_table.h
  };

  Kind kind = Kind::kLines;
  int64_t first_row = 0;
};

/// `named_lines`: the suffix promises JSON Lines. Several lists of rows are an InputError.
JsonLayout find_json_layout(TextInput& input, const ReadOptions& options, bool named_lines);

/// A fault in the brackets around the rows, or a row beyond the limit, is an InputError.
Stretch scan_json(TextInput& input, JsonLayout::Kind kind, int64_t from);

}  // namespace ingot::data
