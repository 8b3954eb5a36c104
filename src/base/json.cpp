#include "base/json.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/unicode.h"

namespace ingot {

Json read_json_object(const fs::path& path) {
  std::string cause = "it does not hold a JSON object";
  try {
    auto json = Json::parse(read_text_file(path));
    if (json.is_object()) return json;
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    cause = fmt::format("not valid JSON:{}", message.substr(message.find(']') + 1, 200));
  }
  throw InputError(
      {.place = path.string(), .cause = cause, .fix = "correct the file, or copy it again"});
}

std::string json_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string json_page(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ingot
