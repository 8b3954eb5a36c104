#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Whether the regular expression matches anywhere in `text`. A pattern that does not compile is
/// an InputError at the config key `key`.
bool pattern_matches(const std::string& pattern, std::string_view text, const std::string& key);

}  // namespace ingot
