#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/encoding.h"
#include "data/formats/records.h"

// What all formats of rows share: which fields are read, and what a broken row does.
namespace ingot::data {

/// A fault that lies in one row, and that `skip_bad_rows` may therefore pass over.
struct BadRow : std::runtime_error {
  BadRow(const std::string& cause, std::string how)
      : std::runtime_error(cause), fix(std::move(how)) {}
  explicit BadRow(const DecodingError& error) : BadRow(error.what(), error.fix) {}

  InputError at(std::string place) const;

  std::string fix;
};

/// Calls `fill`, which sets `record` or throws BadRow, then `visit`, whose answer it returns.
bool visit_row(const ReadOptions& options, Record& record, const std::function<void()>& fill,
               const RecordVisitor& visit);

/// The fault of a row beyond kMaxRowBytes.
InputError oversized_row(std::string place);

struct Column {
  std::string name;
  bool may_hold_lists = true;
};

/// Whether a column's name is `wanted` but for case and outer spaces.
bool spells(std::string_view name, std::string_view wanted);

/// Whether a field of this name would be enough for `choose_fields` to go on.
bool names_content(std::string_view name, const ReadOptions& options);

struct Fields {
  Content content = Content::kText;
  /// Indices of the columns to read: the text; the chat and any tools; the prompt and the
  /// response; or the ids and any mask.
  std::vector<size_t> columns;
  /// Their names, and that of a second field which some rows may have.
  std::vector<std::string> names;
  bool is_pair = false;  // a prompt and a response
};

/// Throws BadRow if no column will do, or if two would.
Fields choose_fields(std::span<const Column> columns, const ReadOptions& options);

/// The fault of a row that has `columns`, but not `fields.names[index]`.
BadRow missing_field(const Fields& fields, size_t index, std::span<const Column> columns);

}  // namespace ingot::data
