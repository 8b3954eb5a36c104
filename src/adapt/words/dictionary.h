#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace ingot::adapt {

/// Word i of one language translates word i of the other.
struct WordPairs {
  std::vector<std::string> source;
  std::vector<std::string> target;
};

/// Nine pairs for each line of a dictionary: each word as written, in lower case and in title case.
/// A line that is not two words is an InputError at `name`.
WordPairs read_dictionary(const fs::path& path, const std::string& name);

}  // namespace ingot::adapt
