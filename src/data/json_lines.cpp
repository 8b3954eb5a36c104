#include "data/json_lines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/unicode.h"

namespace ingot::data {
namespace {

/// A line of a file, for messages.
struct Line {
  const fs::path& file;
  int64_t number;

  [[noreturn]] void refuse(std::string cause, std::string fix) const {
    throw InputError({.place = fmt::format("{}:{}", file.string(), number),
                      .cause = std::move(cause),
                      .fix = std::move(fix)});
  }
};

[[noreturn]] void refuse_missing_field(const Line& line, simdjson::dom::object row,
                                       const std::string& field) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> found;
  for (const auto [name, value] : row) {
    if ((name == "messages" || name == "conversations") && value.is_array()) {
      line.refuse(fmt::format("this row is a chat (\"{}\"), and chats are not supported", name),
                  fmt::format("write each chat out as text in a field \"{}\"", field));
    }
    if (found.size() < kMostListed) found.push_back(fmt::format("{:.60}", name));
  }
  if (found.empty()) {
    line.refuse(fmt::format("this row has no field \"{}\", nor any other", field),
                "give it one, or remove the line");
  }
  const auto nearest = nearest_word(field, found);
  line.refuse(fmt::format("this row has no field \"{}\", only {}", field, fmt::join(found, ", ")),
              nearest.empty() ? "set data.text_field to the one that holds the text"
                              : fmt::format("set data.text_field={}", nearest));
}

std::string_view text_of(const Line& line, std::string_view json, const std::string& field,
                         simdjson::dom::parser& parser) {
  simdjson::dom::element parsed;
  if (const auto error = parser.parse(json.data(), json.size()).get(parsed)) {
    line.refuse(fmt::format("this row is not valid JSON: {}", simdjson::error_message(error)),
                "correct or remove it; each line must be one whole JSON object");
  }
  simdjson::dom::object row;
  if (parsed.get(row) != simdjson::SUCCESS) {
    line.refuse(fmt::format("this row is not a JSON object: {:.40}", json),
                fmt::format("write each line as {{\"{}\": \"...\"}}", field));
  }
  simdjson::dom::element value;
  if (row[field].get(value) != simdjson::SUCCESS) refuse_missing_field(line, row, field);
  std::string_view text = "";
  if (!value.is_null() && value.get(text) != simdjson::SUCCESS) {
    line.refuse(
        fmt::format("the field \"{}\" holds {:.40}, not text", field, simdjson::minify(value)),
        "make it a string, or set data.text_field to a field that is one");
  }
  return text;
}

}  // namespace

void read_json_lines(const fs::path& file, const std::string& text_field,
                     const DocumentVisitor& visit) {
  const TextFile content(file);
  simdjson::dom::parser parser;
  Line line{file, 0};
  for (auto rest = content.text(); !rest.empty();) {
    const auto json = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(json.size() + 1, rest.size()));
    ++line.number;
    if (json.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (!visit(text_of(line, json, text_field, parser))) return;
  }
}

}  // namespace ingot::data
