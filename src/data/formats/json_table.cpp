#include "data/formats/json_table.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "data/formats/fields.h"

namespace ingot::data {
namespace {

namespace dom = simdjson::dom;

/// Rows that are written a cell at a time.
class Lines {
 public:
  void add(size_t row, std::string_view name, dom::element cell) {
    rows_.resize(std::max(rows_.size(), row + 1));
    rows_[row] +=
        (rows_[row].empty() ? "" : ",") + Json(name).dump() + ':' + simdjson::minify(cell);
  }

  std::string text() const {
    std::string text;
    for (const auto& row : rows_) text += '{' + row + "}\n";
    return text;
  }

 private:
  std::vector<std::string> rows_;
};

std::optional<std::string> from_split(dom::array names, dom::array rows) {
  Lines lines;
  size_t number = 0;
  for (const auto row : rows) {
    dom::array cells;
    if (row.get(cells) != simdjson::SUCCESS || cells.size() != names.size()) return std::nullopt;
    auto name = names.begin();
    for (const auto cell : cells) {
      lines.add(number, (*name).is_string() ? std::string(*name) : simdjson::minify(*name), cell);
      ++name;
    }
    ++number;
  }
  return lines.text();
}

std::string from_index(dom::object table) {
  std::string lines;
  for (const auto [label, row] : table) lines += simdjson::minify(row) + '\n';
  return lines;
}

std::string from_columns(dom::object table) {
  Lines lines;
  std::unordered_map<std::string_view, size_t> rows;  // by label
  for (const auto [name, column] : table) {
    if (column.is_array()) {
      size_t row = 0;
      for (const auto cell : dom::array(column)) lines.add(row++, name, cell);
    } else {
      for (const auto [label, cell] : dom::object(column)) {
        lines.add(rows.try_emplace(label, rows.size()).first->second, name, cell);
      }
    }
  }
  return lines.text();
}

bool names_any_content(dom::element value, const ReadOptions& options) {
  if (!value.is_object()) return false;
  for (const auto [key, member] : dom::object(value)) {
    if (names_content(key, options)) return true;
  }
  return false;
}

/// Whether it is one row's list of messages or ids, as opposed to a column of such lists.
bool is_one_rows_list(dom::element value) {
  dom::element first;
  return value.at(0).get(first) == simdjson::SUCCESS && (first.is_object() || first.is_number());
}

}  // namespace

std::optional<std::string> table_as_lines(dom::object table, const ReadOptions& options) {
  dom::array names;
  dom::array rows;
  if (table["columns"].get(names) == simdjson::SUCCESS &&
      table["data"].get(rows) == simdjson::SUCCESS) {
    return from_split(names, rows);
  }
  bool keys_are_fields = false;
  bool members_are_rows = false;
  for (const auto [key, value] : table) {
    if (!value.is_object() && !value.is_array()) return std::nullopt;
    if (names_content(key, options) && is_one_rows_list(value)) return std::nullopt;
    keys_are_fields |= names_content(key, options);
    members_are_rows |= names_any_content(value, options) || key == "0";
  }
  if (table.size() == 0) return std::nullopt;
  return members_are_rows && !keys_are_fields ? from_index(table) : from_columns(table);
}

}  // namespace ingot::data
