#pragma once

#include "base/json.h"
#include "text/jinja/value.h"

namespace ingot::text::jinja {

/// The value that json.loads would give. It views the strings of `json`, which must outlive it.
Value from_json(const Json& json);

}  // namespace ingot::text::jinja
