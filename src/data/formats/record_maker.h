#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "data/formats/fields.h"

namespace ingot::data {

/// A string is a view, of valid UTF-8. Anything else is JSON, and a missing value is null.
using Cell = std::variant<Json, std::string_view>;
using Cells = std::array<Cell, 2>;

/// Makes records of the cells that `Fields` names.
class RecordMaker {
 public:
  /// The record views `cells` and this object. Throws BadRow.
  void fill(const Fields& fields, const ReadOptions& options, Cells cells, Record& record);

 private:
  void fill_tokens(const Fields& fields, Cells& cells, Record& record);

  std::vector<int32_t> ids_;
  std::vector<uint8_t> counts_;
};

}  // namespace ingot::data
