#pragma once

#include <simdjson.h>

#include <string_view>

#include "base/json.h"

namespace ingot::data {

/// Parses JSON, and what Python's `json` writes beyond it: NaN and Infinity become null, half a
/// surrogate pair U+FFFD, and an integer beyond 64 bits a float.
class JsonParser {
 public:
  JsonParser();

  /// The result lasts until the next call. Throws BadRow.
  simdjson::dom::element parse(std::string_view json);

 private:
  simdjson::dom::parser parser_;
};

Json to_json(simdjson::dom::element element);

}  // namespace ingot::data
