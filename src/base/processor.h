#pragma once

#include <string>

namespace ingot {

/// As its maker calls it, or the architecture where the system does not tell.
std::string processor_name();

}  // namespace ingot
