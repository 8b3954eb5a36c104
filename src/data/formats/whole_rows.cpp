#include "data/formats/whole_rows.h"

#include <fmt/format.h>

#include "data/formats/json_layout.h"
#include "data/formats/json_parser.h"
#include "data/paths.h"

namespace ingot::data {

void for_each_whole_row(const fs::path& path, const std::string& name,
                        const std::function<bool(const Json&)>& visit) {
  const auto file = lower_case(fs::path(name).filename().string());
  const auto has_suffix = [&](std::string_view suffix) { return file.find(suffix) != file.npos; };
  const bool named_lines = has_suffix(".jsonl") || has_suffix(".ndjson");
  if (!names_plain_text(name) && !named_lines && !has_suffix(".json")) {
    throw InputError({.place = name,
                      .cause = "only JSON and JSON Lines are read here, not Parquet, Arrow or CSV",
                      .fix = "save it as JSON Lines; in Python, "
                             "datasets.Dataset.from_parquet(FILE).to_json(\"items.jsonl\")"});
  }
  TextInput input(open_bytes(path, name), name);
  const auto layout = find_json_layout(input, {}, named_lines || !has_suffix(".json"));
  JsonParser parser;
  for (int64_t position = layout.first_row; position != Stretch::kNoMore;) {
    const Stretch row = scan_json(input, layout.kind, position);
    position = row.next;
    if (!row.is_row) continue;
    try {
      auto json = input.decode(row.begin, row.end);
      if (json.starts_with(kUtf8Mark)) json.remove_prefix(kUtf8Mark.size());
      const auto value = parser.parse(json);
      if (!value.is_object()) {
        throw BadRow(fmt::format("this row is not a JSON object: {:.40}", json),
                     "write each row as {\"name\": value, ...}");
      }
      if (!visit(to_json(value))) return;
    } catch (const BadRow& fault) {
      throw fault.at(input.place(row.begin));
    } catch (const DecodingError& error) {
      throw BadRow(error).at(input.place(row.begin));
    }
  }
}

}  // namespace ingot::data
