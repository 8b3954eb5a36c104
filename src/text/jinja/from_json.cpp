#include "text/jinja/from_json.h"

#include <utility>

#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

Value convert(const Json& json, int& depth) {
  if (json.is_null()) return None{};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return Value::borrowed(json.get_ref<const std::string&>());
  if (json.is_number()) {
    const bool too_large =
        json.is_number_unsigned() && !std::in_range<int64_t>(json.get<uint64_t>());
    if (json.is_number_float() || too_large) return json.get<double>();
    return json.get<int64_t>();
  }
  const Level level(depth, kMaxNesting, "lists and mappings");
  if (json.is_object()) {
    Entries entries;
    entries.reserve(json.size());
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
      entries.emplace_back(Value::borrowed(key), convert(value, depth));
    }
    return Value::dict_of(std::move(entries));
  }
  Items items;
  items.reserve(json.size());
  for (const auto& item : json.get_ref<const Json::array_t&>())
    items.push_back(convert(item, depth));
  return Value::list_of(std::move(items));
}

}  // namespace

Value from_json(const Json& json) {
  int depth = 0;
  return convert(json, depth);
}

}  // namespace ingot::text::jinja
