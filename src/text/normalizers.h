#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "text/node.h"

namespace ingot::text {

/// Rewrites valid UTF-8 before it is split into words.
using Normalizer = std::function<std::string(std::string_view)>;

/// A new kind is a function and a line in the table of normalizers.cpp.
Normalizer make_normalizer(const Node& node);

}  // namespace ingot::text
