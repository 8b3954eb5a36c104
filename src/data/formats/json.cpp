// JSON and JSON Lines. Either suffix may hold any of the layouts of json_layout.h.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/formats/json_layout.h"
#include "data/formats/json_parser.h"
#include "data/formats/json_table.h"
#include "data/formats/readers.h"
#include "data/formats/row_file.h"

namespace ingot::data {
namespace {

namespace dom = simdjson::dom;

/// Of fields with the same name, the last counts, as in Python.
std::optional<dom::element> find_field(dom::object row, std::string_view name) {
  std::optional<dom::element> exact;
  std::optional<dom::element> alike;
  for (const auto [key, value] : row) {
    if (key == name) exact = value;
    if (spells(key, name)) alike = value;
  }
  return exact ? exact : alike;
}

std::vector<Column> columns_of(dom::object row) {
  std::vector<Column> columns;
  for (const auto [key, value] : row) {
    if (columns.size() == kMostKeys) break;
    std::erase_if(columns, [&](const Column& column) { return column.name == key; });
    const bool is_list = value.is_array() || value.is_object() ||
                         (value.is_string() && std::string_view(value).starts_with('['));
    columns.push_back({.name = std::string(key), .may_hold_lists = is_list});
  }
  return columns;
}

Cell cell_of(dom::element value) {
  if (value.is_string()) return Cell(std::in_place_type<std::string_view>, std::string_view(value));
  return Cell(std::in_place_type<Json>, to_json(value));
}

class JsonRows : public RowFile {
 public:
  /// `lines_are_rows`: the lines are not the file's own, so messages count rows instead.
  JsonRows(TextInput text, const ReadOptions& options, JsonLayout layout, bool lines_are_rows)
      : RowFile(std::move(text), options), kind_(layout.kind), lines_are_rows_(lines_are_rows) {
    start_at(layout.first_row, kind_ == JsonLayout::Kind::kLines);
    choose_by_first_rows(layout.first_row);
  }

 private:
  Stretch scan(int64_t from) final { return scan_json(input(), kind_, from); }

  std::string place(int64_t position) final {
    if (!lines_are_rows_) return input().place(position);
    return fmt::format("{}, row {}", input().name(), input().line_of(position));
  }

  dom::element parse(const Stretch& row) {
    auto json = input().decode(row.begin, row.end);
    // Files that were joined keep their marks.
    if (json.starts_with(kUtf8Mark)) json.remove_prefix(kUtf8Mark.size());
    const auto value = parser_.parse(json);
    if (value.is_object() || value.is_null() ||
        (value.is_string() && content() == Content::kText)) {
      return value;
    }
    throw BadRow(fmt::format("this row is not a JSON object: {:.40}", json),
                 fmt::format(R"(write each row as {{"{}": ...}})", fields().names.front()));
  }

  Cells cells(const Stretch& row) final {
    const auto value = parse(row);
    if (!value.is_object()) return {cell_of(value)};
    Cells cells;
    for (size_t index = 0; index < fields().names.size(); ++index) {
      if (const auto field = find_field(value, fields().names[index])) {
        cells[index] = cell_of(*field);
      } else if (index == 0 || fields().is_pair) {
        throw missing_field(fields(), index, columns_of(value));
      }
    }
    return cells;
  }

  /// The first row with usable fields decides. If the head has only broken rows, the file is
  /// refused even where bad rows are skipped.
  void choose_by_first_rows(int64_t first_row) {
    std::optional<InputError> first_fault;
    const int64_t limit = first_row + TextInput::kHead;
    for (int64_t position = first_row; position < limit;) {
      const Stretch row = scan(position);
      position = row.next;
      try {
        if (row.is_row && choose_by(parse(row))) return;
      } catch (const BadRow& fault) {
        if (!first_fault) first_fault = fault.at(place(row.begin));
      } catch (const DecodingError& error) {
        if (!first_fault) first_fault = BadRow(error).at(place(row.begin));
      }
      if (first_fault && !options().skip_bad_rows) break;
    }
    if (first_fault) throw InputError(*first_fault);
  }

  bool choose_by(dom::element row) {
    if (row.is_null()) return false;
    std::vector<Column> columns(1, {.name = options().text_field});
    if (row.is_object()) columns = columns_of(row);
    set_fields(choose_fields(columns, options()));
    return true;
  }

  JsonLayout::Kind kind_;
  bool lines_are_rows_;
  JsonParser parser_;
};

/// The file's one object as JSON Lines, if it is a table.
std::optional<std::string> lines_of_table(TextInput& input, const ReadOptions& options) {
  const Stretch object = scan_json(input, JsonLayout::Kind::kValues, 0);
  if (scan_json(input, JsonLayout::Kind::kValues, object.next).is_row) return std::nullopt;
  try {
    JsonParser parser;
    return table_as_lines(parser.parse(input.decode(object.begin, object.end)), options);
  } catch (const BadRow& fault) {
    throw fault.at(input.place(object.begin));
  } catch (const DecodingError& error) {
    throw BadRow(error).at(input.place(error));
  }
}

std::unique_ptr<RecordFile> open(const fs::path& path, const std::string& name,
                                 const ReadOptions& options, bool named_lines) {
  TextInput input(open_bytes(path, name), name);
  const auto layout = find_json_layout(input, options, named_lines);
  if (layout.kind == JsonLayout::Kind::kObject) {
    if (auto lines = lines_of_table(input, options)) {
      return std::make_unique<JsonRows>(TextInput(bytes_in_memory(std::move(*lines)), name),
                                        options, JsonLayout(), /*lines_are_rows=*/true);
    }
  }
  return std::make_unique<JsonRows>(std::move(input), options, layout, /*lines_are_rows=*/false);
}

}  // namespace

std::unique_ptr<RecordFile> open_json(const fs::path& path, const std::string& name,
                                      const ReadOptions& options) {
  return open(path, name, options, /*named_lines=*/false);
}

std::unique_ptr<RecordFile> open_json_lines(const fs::path& path, const std::string& name,
                                            const ReadOptions& options) {
  return open(path, name, options, /*named_lines=*/true);
}

}  // namespace ingot::data
