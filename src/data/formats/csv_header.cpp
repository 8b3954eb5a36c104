#include "data/formats/csv_header.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

namespace ingot::data {
namespace {

using Quotes = CsvDialect::Quotes;

constexpr int64_t kLimit = TextInput::kHead;
constexpr size_t kMostTitleRows = 30;

/// A row near the top, under one guess of the delimiter.
struct Candidate {
  CsvHeader header;
  size_t filled = 0;  // cells that are not empty
  bool follows_gap = false;
  bool names_field = false;
};

std::vector<Candidate> top_rows(TextInput& input, const ReadOptions& options, char delimiter,
                                int64_t position) {
  std::vector<Candidate> rows;
  for (bool gap = false; position < kLimit && rows.size() <= kMostTitleRows;) {
    const CsvDialect dialect{.delimiter = delimiter, .quotes = Quotes::kEither, .padded = true};
    const auto row = scan_csv(input, dialect, position, kLimit);
    position = row.stretch.next;
    if (!row.stretch.is_row || (input.at(row.stretch.begin) == '#' && row.cells.size() == 1)) {
      gap = true;
      continue;
    }
    Candidate candidate{.header = {.dialect = {.delimiter = delimiter}, .stretch = row.stretch},
                        .follows_gap = std::exchange(gap, false)};
    for (const auto& cell : row.cells) {
      // Decoding could fail in a row of data, which is not this function's to report.
      std::string name;
      try {
        name = text_of(input, cell);
      } catch (const DecodingError&) {
        name = "?";
      }
      candidate.filled += !name.empty();
      candidate.names_field |= names_content(name, options);
      candidate.header.columns.push_back({.name = std::move(name)});
    }
    const auto after_space = [&](const CsvCell& cell) {
      return input.at(cell.begin - cell.quoted - 1) == ' ';
    };
    candidate.header.dialect.padded =
        row.cells.size() > 1 && std::all_of(row.cells.begin() + 1, row.cells.end(), after_space);
    rows.push_back(std::move(candidate));
  }
  return rows;
}

/// Whether the row above this one could not be its header.
bool lies_below_title(const std::vector<Candidate>& rows, size_t index) {
  constexpr size_t kMostLoneCells = 3;
  if (index == 0 || rows[index].follows_gap) return true;
  const auto& above = rows[index - 1];
  const bool is_prose = above.header.dialect.padded && !rows[index].header.dialect.padded;
  return is_prose || above.filled < rows[index].filled ||
         (above.filled == 1 && index <= kMostLoneCells);
}

/// The first row that names a field, other than a row of data or a title that holds such a word.
const Candidate* named_header(const std::vector<Candidate>& rows) {
  for (size_t index = 0; index < rows.size(); ++index) {
    if (!rows[index].names_field || !lies_below_title(rows, index)) continue;
    const auto& next = rows[std::min(index + 1, rows.size() - 1)];
    const bool is_title = rows[index].filled == 1 && next.names_field && next.filled > 1 &&
                          !next.header.dialect.padded;
    return is_title ? &next : &rows[index];
  }
  return nullptr;
}

/// The first of two rows with the same number of columns, and more than one.
const Candidate* likely_header(const std::vector<Candidate>& rows) {
  const auto found = std::ranges::adjacent_find(rows, [](const auto& above, const auto& below) {
    return above.filled > 1 && above.header.columns.size() == below.header.columns.size();
  });
  return found != rows.end() ? &*found : nullptr;
}

/// Tab-separated files come both with and without quoting. A writer that quotes leaves no quote
/// bare, and one that does not seldom encloses a doubled quote, a tab or a line end.
Quotes quotes_of_tsv(TextInput& input, const CsvHeader& header) {
  if (input.at(header.stretch.begin) == '"') return Quotes::kEnclose;
  int64_t bare = 0;
  int64_t enclosing = 0;
  for (int64_t position = header.stretch.next; position < kLimit;) {
    const auto row = scan_csv(input, header.dialect, position, kLimit);
    position = row.stretch.next;
    if (row.stretch.end >= kLimit) break;
    const auto any_cell_holds = [&](std::string_view marks, bool quoted) {
      return std::ranges::any_of(row.cells, [&](const CsvCell& cell) {
        return cell.quoted == quoted && input.find(marks, cell.begin, cell.end) < cell.end;
      });
    };
    if (row.fault != CsvRow::Fault::kNone || any_cell_holds("\"", /*quoted=*/false)) {
      ++bare;
    } else if (any_cell_holds("\"\t\r\n", /*quoted=*/true)) {
      ++enclosing;
    }
  }
  return enclosing > bare ? Quotes::kEnclose : bare > 0 ? Quotes::kAreText : Quotes::kEither;
}

/// Excel's first line `sep=;` names the delimiter. Returns where the rows start.
int64_t read_sep_line(TextInput& input, std::string& delimiters) {
  constexpr std::string_view kSep = "sep=";
  const int64_t begin = input.at(0) == '"' ? 1 : 0;
  for (int64_t index = 0; index < std::ssize(kSep); ++index) {
    if ((input.at(begin + index) | 0x20) != kSep[index]) return 0;
  }
  delimiters.assign(1, static_cast<char>(input.at(begin + std::ssize(kSep))));
  return input.find("\r\n", 0, kLimit);
}

}  // namespace

std::optional<CsvHeader> find_csv_header(TextInput& input, const ReadOptions& options,
                                         char usual_delimiter) {
  std::string delimiters = {usual_delimiter, ',', ';', '\t', '|'};
  const int64_t start = read_sep_line(input, delimiters);
  std::vector<std::vector<Candidate>> guesses;
  for (const char delimiter : delimiters)
    guesses.push_back(top_rows(input, options, delimiter, start));
  if (guesses.front().empty()) return std::nullopt;

  // Several columns win over one, then the higher row, then the delimiter that gives the most.
  const auto rank = [](const Candidate* row) {
    const int64_t columns = std::ssize(row->header.columns);
    return std::tuple(columns == 1, row->header.stretch.begin, -columns);
  };
  const Candidate* best = nullptr;
  for (const auto pick : {named_header, likely_header}) {
    for (const auto& rows : guesses) {
      const auto* row = pick(rows);
      if (row != nullptr && (best == nullptr || rank(row) < rank(best))) best = row;
    }
    if (best != nullptr) break;
  }
  auto header = (best != nullptr ? *best : guesses.front().front()).header;
  if (header.dialect.delimiter == '\t') header.dialect.quotes = quotes_of_tsv(input, header);
  if (header.columns.size() == 1) header.dialect.delimiter = CsvDialect::kNoDelimiter;
  return header;
}

}  // namespace ingot::data
