#include "data/built_in.h"

#include <array>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "config/types.h"

namespace ingot::data {
namespace {

std::string file_as_document(const Asset& file) { return json_line({{"text", file.text}}); }

/// A short row of a table that explains a key or a field becomes a question and its answer.
std::string tables_as_chats(const Asset& page) {
  constexpr size_t kLongestLine = 220;
  constexpr std::string_view kBar = " | ";
  std::string rows;
  std::istringstream lines{std::string(page.text)};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("| `") || !line.ends_with(". |") || line.size() > kLongestLine) continue;
    const auto cells = line.substr(2, line.size() - 4);
    if (cells.find(kBar) == std::string::npos) continue;
    const Json question{{"role", "user"},
                        {"content", "What is " + cells.substr(0, cells.find(kBar)) + "?"}};
    const Json answer{{"role", "assistant"},
                      {"content", cells.substr(cells.rfind(kBar) + kBar.size())}};
    rows += json_line({{"messages", Json::array({question, answer})}});
  }
  return rows;
}

struct BuiltIn {
  std::string_view name;
  bool takes_docs;
  bool takes_code;
  std::string (*rows_of)(const Asset&);
};

constexpr std::array<BuiltIn, 4> kBuiltIns{{
    {"text", true, true, file_as_document},
    {"docs", true, false, file_as_document},
    {"code", false, true, file_as_document},
    {"chats", true, false, tables_as_chats},
}};

}  // namespace

std::string built_in_rows(std::string_view address) {
  std::vector<std::string> known;
  for (const BuiltIn& data : kBuiltIns) {
    if (known.emplace_back(kBuiltInPrefix).append(data.name) != address) continue;
    std::string rows;
    for (const Asset& file : assets()) {
      if (file.name.ends_with(".md") ? data.takes_docs : data.takes_code)
        rows += data.rows_of(file);
    }
    return rows;
  }
  throw InputError({.place = std::string(address),
                    .cause = "no such data is built in",
                    .fix = "use " + config::alternatives(known) + "; or put ./ before a path"});
}

}  // namespace ingot::data
