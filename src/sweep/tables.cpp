#include "sweep/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/unicode.h"
#include "base/units.h"
#include "report/csv.h"

namespace ingot::sweep {
namespace {

constexpr const char* kNothing = "-";

size_t letters_in(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return !is_continuation(byte); });
}

std::string figure_text(const Json& figure, fmt::format_string<double> form) {
  return figure.is_number() ? fmt::format(form, figure.get<double>()) : kNothing;
}

/// "3", or "2, 1 diverged".
std::string seeds_text(const Json& figures) {
  std::string text = figures["completed"].dump();
  for (const char* status : {"diverged", "failed", "unfinished"}) {
    if (figures[status] != 0) text += fmt::format(", {} {}", figures[status].dump(), status);
  }
  return text;
}

std::string loss_text(const Json& figures) {
  const auto mean = figure_text(figures["mean"], "{:.4f}");
  return figures["std"].is_null() ? mean : mean + figure_text(figures["std"], " ± {:.4f}");
}

Row reach_cells(const Json& setting) {
  if (setting["reached_baseline"] != true) {
    return Row(2, setting["reached_baseline"].is_null() ? kNothing : "never");
  }
  const double seconds = setting["seconds_to_baseline"];
  return {format_count(setting["tokens_to_baseline"]),
          seconds < 60 ? fmt::format("{:.3g}s", seconds) : format_duration(seconds)};
}

std::string tuning_text(const Json& summary) {
  std::vector<Row> rows{{"setting"}};
  for (const auto& key : summary["settings"][0]["tuned"].items()) rows[0].push_back(key.key());
  rows[0].insert(rows[0].end(), {"seeds", summary["metric"].get<std::string>()});
  for (const Json& setting : summary["settings"]) {
    for (const Json& trial : setting["tuning"]) {
      Row& row = rows.emplace_back(Row{setting["name"].get<std::string>()});
      for (const Json& value : trial["values"]) row.push_back(value_text(value));
      row.insert(row.end(), {seeds_text(trial), loss_text(trial)});
      if (trial["best"] == true)
        row.emplace_back(setting["at_edge"] == true ? "best, at the edge" : "best");
    }
  }
  return rows.size() == 1 ? "" : in_columns(rows) + "\n";
}

std::string csv_cell(const Json& value) {
  return value.is_number() ? value.dump() : report::text_cell(value_text(value));
}

}  // namespace

std::string in_columns(const std::vector<Row>& rows) {
  constexpr size_t kGap = 2;
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column + 1 < row.size(); ++column)
      widths[column] = std::max(widths[column], letters_in(row[column]));
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column)
      text += row[column] + std::string(widths[column] + kGap - letters_in(row[column]), ' ');
    text += row.back() + "\n";
  }
  return text;
}

std::string value_text(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  const std::string line = json_line(value);
  return line.substr(0, line.size() - 1);
}

std::string summary_text(const Json& summary) {
  std::vector<Row> rows{{"setting"}};
  for (const auto& key : summary["settings"][0]["tuned"].items()) rows[0].push_back(key.key());
  rows[0].insert(rows[0].end(),
                 {"seeds", summary["metric"].get<std::string>(), "difference",
                  fmt::format("{:.0f}% interval", 100 * summary["confidence"].get<double>()),
                  "verdict", "tokens to baseline", "time to it"});
  for (const Json& setting : summary["settings"]) {
    Row& row = rows.emplace_back(Row{setting["name"].get<std::string>()});
    for (const Json& value : setting["tuned"]) row.push_back(value_text(value));
    const auto interval = setting["ci_low"].is_null()
                              ? kNothing
                              : figure_text(setting["ci_low"], "{:+.4f} to ") +
                                    figure_text(setting["ci_high"], "{:+.4f}");
    const Row reach = reach_cells(setting);
    row.insert(
        row.end(),
        {seeds_text(setting), loss_text(setting),
         setting["baseline"] == true ? kNothing : figure_text(setting["difference"], "{:+.4f}"),
         interval, setting["verdict"].get<std::string>(), reach[0], reach[1]});
  }
  return tuning_text(summary) + in_columns(rows);
}

std::string summary_csv(const Json& summary) {
  Row header;
  std::string lines;
  for (const Json& setting : summary["settings"]) {
    header.clear();
    Row cells;
    const auto add = [&](const std::string& name, const Json& value) {
      header.push_back(report::text_cell(name));
      cells.push_back(csv_cell(value));
    };
    for (const auto& [name, field] : setting.items()) {
      if (name == "mean") add("metric", summary["metric"]);
      if (field.is_object()) {
        for (const auto& [key, value] : field.items()) add(key, value);
      } else if (!field.is_array()) {
        add(name, field);
      }
    }
    lines += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return fmt::format("{}\n{}", fmt::join(header, ","), lines);
}

}  // namespace ingot::sweep
