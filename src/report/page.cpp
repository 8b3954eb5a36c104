#include "report/page.h"

#include <fmt/format.h>

#include <ctime>
#include <iterator>

#include "base/json.h"
#include "report/assets.h"

namespace ingot::report {
namespace {

constexpr std::string_view kSignature = R"(<meta name="generator" content="ingot">)";

/// JSON that can stand in a script element, which any `<` might end or confuse.
std::string inert_json(const Json& json) {
  std::string text;
  for (const char byte : json_line(json)) {
    if (byte == '<') {
      text += "\\u003c";
    } else if (byte != '\n') {
      text += byte;
    }
  }
  return text;
}

void flatten(const config::Value& value, const std::string& key, Json& flat) {
  for (size_t index = 0; index < value.names.size(); ++index) {
    const config::Value& item = value.items[index];
    const std::string name = key + value.names[index];
    if (!item.names.empty()) {
      flatten(item, name + ".", flat);
    } else {
      const bool is_scalar = item.kind == config::Value::Kind::kScalar;
      flat[name] = is_scalar ? item.text : config::to_inline_yaml(item);
    }
  }
}

/// `rows` is flat. A row is (step, value) at width 1, and otherwise the mean step and value, then
/// the lowest and the highest point, with steps counted from that mean.
void append_series(const Series& series, std::string& text) {
  const auto out = std::back_inserter(text);
  fmt::format_to(out, R"({{"width":{},"last":[{},{}],"rows":[)", series.width(), series.last().step,
                 series.last().value);
  std::string_view comma;
  for (const auto& bucket : series.buckets()) {
    const auto step = static_cast<int64_t>(bucket.mean_step);
    fmt::format_to(out, "{}{},{:.7g}", std::exchange(comma, ","), step, bucket.mean);
    if (series.width() == 1) continue;
    for (const auto& point : {bucket.low, bucket.high}) {
      fmt::format_to(out, ",{},{:.7g}", point.step - step, point.value);
    }
  }
  text += "]}";
}

void append_run(const History& history, std::string& text) {
  Json config = Json::object();
  flatten(history.config(), "", config);
  text += fmt::format(R"({{"path":{},"config":{},"series":{{)",
                      inert_json(absolute_path(history.run().folder).string()), inert_json(config));
  std::string_view comma;
  for (const auto& [name, series] : history.series()) {
    text += fmt::format("{}\n{}:", std::exchange(comma, ","), inert_json(name));
    append_series(series, text);
  }
  text += "}}";
}

std::string page_data(const std::vector<const History*>& runs, bool live, const Json& sweep) {
  auto text = fmt::format(R"({{"written":{},"live":{},"sweep":{},"runs":[)", std::time(nullptr),
                          live, inert_json(sweep));
  std::string_view comma;
  for (const History* run : runs) {
    text += std::exchange(comma, ",");
    append_run(*run, text);
  }
  return text + "]}";
}

}  // namespace

std::string render_page(const std::vector<const History*>& runs, bool live, const Json& sweep) {
  // The template has {{data}}, and {{NAME}} for each other asset.
  std::string_view rest = asset("page.html");
  std::string page;
  for (size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const size_t close = rest.find("}}", open);
    const auto name = rest.substr(open + 2, close - open - 2);
    page += rest.substr(0, open);
    page += name == "data" ? page_data(runs, live, sweep) : std::string(asset(name));
    rest.remove_prefix(close + 2);
  }
  return page += rest;
}

bool is_page(std::string_view bytes) {
  constexpr size_t kHeadBytes = 512;
  return bytes.substr(0, kHeadBytes).find(kSignature) != std::string_view::npos;
}

}  // namespace ingot::report
