#include "data/formats/csv_scanner.h"

#include <algorithm>
#include <array>

namespace ingot::data {
namespace {

using Fault = CsvRow::Fault;
using Quotes = CsvDialect::Quotes;

constexpr size_t kMostCells = 100'000;

/// The quote that closes a cell whose text starts at `from`, else `limit` or the end.
int64_t closing_quote(TextInput& input, int64_t from, int64_t limit) {
  int64_t quote = input.find("\"", from, limit);
  while (quote < limit && input.at(quote + 1) == '"') quote = input.find("\"", quote + 2, limit);
  return quote;
}

/// Returns where the cells end, or the fault was met.
int64_t scan_cells(TextInput& input, const CsvDialect& dialect, int64_t position, int64_t limit,
                   CsvRow& row) {
  const std::array marks{dialect.delimiter, '\r', '\n'};
  const std::string_view stops(marks.data(), marks.size());
  while (row.cells.size() < kMostCells) {
    if (dialect.quotes != Quotes::kAreText && input.at(position) == '"') {
      const int64_t quote = closing_quote(input, position + 1, limit);
      if (quote >= limit || input.at(quote) != '"') {
        row.fault = Fault::kUnclosedQuote;
        return quote;
      }
      row.cells.push_back({.begin = position + 1, .end = quote, .quoted = true});
      position = input.skip(" ", quote + 1, limit);
      if (input.find(stops, position, position + 1) != position) {
        row.fault = Fault::kTextAfterQuote;
        return position;
      }
    } else {
      row.cells.push_back({.begin = position, .end = input.find(stops, position, limit)});
      position = row.cells.back().end;
    }
    if (position >= limit || input.at(position) != dialect.delimiter ||
        dialect.delimiter == CsvDialect::kNoDelimiter) {
      return position;
    }
    position = dialect.padded ? input.skip(" ", position + 1, limit) : position + 1;
  }
  row.fault = Fault::kTooManyCells;
  return position;
}

bool is_blank(TextInput& input, const CsvRow& row) {
  if (row.fault != Fault::kNone || (row.cells.size() == 1 && row.cells[0].quoted)) return false;
  return std::ranges::all_of(row.cells, [&](const CsvCell& cell) {
    return input.skip(" \t\x1A", cell.begin, cell.end) == cell.end;
  });
}

}  // namespace

CsvRow scan_csv(TextInput& input, const CsvDialect& dialect, int64_t from, int64_t limit) {
  CsvRow row;
  int64_t end = scan_cells(input, dialect, from, limit, row);
  if (row.fault != Fault::kNone && dialect.quotes == Quotes::kEither) {
    auto bare = dialect;
    bare.quotes = Quotes::kAreText;
    return scan_csv(input, bare, from, limit);
  }
  if (row.fault != Fault::kNone && end < limit) end = input.find("\r\n", from, limit);
  row.stretch = {.begin = from,
                 .end = end,
                 .next = input.at(end) == TextInput::kEnd ? Stretch::kNoMore : end + 1,
                 .is_row = !is_blank(input, row)};
  if (input.at(end) == '\r' && input.at(end + 1) == '\n') ++row.stretch.next;
  return row;
}

std::string text_of(TextInput& input, const CsvCell& cell) {
  auto rest = input.decode(cell.begin, cell.end);
  std::string text;
  for (size_t quote = 0; cell.quoted && (quote = rest.find("\"\"")) != std::string_view::npos;) {
    text += rest.substr(0, quote + 1);
    rest.remove_prefix(quote + 2);
  }
  text += rest;
  return text;
}

}  // namespace ingot::data
