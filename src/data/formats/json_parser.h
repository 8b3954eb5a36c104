#pragma once

#include <simdjson.h>

#include <string_view>

#include "base/json.h"

namespace ingot::data {

constexpr size_t kMostKeys = 10'000;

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

/// An object with more than kMostKeys is a BadRow.
Json to_json(simdjson::dom::element element);

}  // namespace ingot::data
