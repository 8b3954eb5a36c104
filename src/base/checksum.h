#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// The 64-bit XXH3 hash of `bytes`, as 16 hexadecimal digits.
std::string checksum(std::string_view bytes);

}  // namespace ingot
