#include "report/metrics_reader.h"

#include <simdjson.h>

#include <algorithm>

#include "report/line_follower.h"

namespace ingot::report {
namespace {

void append_fields(simdjson::dom::object object, const std::string& prefix,
                   std::vector<Field>& fields) {
  for (const auto [key, value] : object) {
    if (prefix.empty() && key == "step") continue;
    std::string name = prefix;
    name += key;
    if (value.is_object()) {
      append_fields(value.get_object(), name + "/", fields);
      continue;
    }
    Field& field = fields.emplace_back(Field{.name = std::move(name)});
    if (value.is_number()) {
      field.number = value.get_double().value();
    } else if (value.is_bool()) {
      field.number = value.get_bool().value() ? 1 : 0;
    } else if (value.is_string()) {
      field.text = value.get_string().value();
    } else if (value.is_array()) {
      field.text = simdjson::minify(value);
    }
  }
}

}  // namespace

std::optional<double> MetricsLine::number(std::string_view name) const {
  const auto field = std::ranges::find(fields, name, &Field::name);
  return field == fields.end() ? std::nullopt : field->number;
}

struct MetricsReader::State {
  explicit State(const fs::path& path) : follower(path) {}

  LineFollower follower;
  simdjson::dom::parser parser;
  MetricsLine line;
};

MetricsReader::MetricsReader(const fs::path& path) : state_(std::make_unique<State>(path)) {}

MetricsReader::~MetricsReader() = default;

const MetricsLine* MetricsReader::next() {
  auto& [follower, parser, line] = *state_;
  while (const auto text = follower.next()) {
    simdjson::dom::object object;
    int64_t step = 0;
    if (parser.parse(text->data(), text->size()).get(object) != simdjson::SUCCESS ||
        object["step"].get(step) != simdjson::SUCCESS || step <= line.step) {
      continue;
    }
    line.step = step;
    line.fields.clear();
    append_fields(object, "", line.fields);
    return &line;
  }
  return nullptr;
}

}  // namespace ingot::report
