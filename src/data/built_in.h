#pragma once

#include <string>
#include <string_view>

#include "base/assets.h"

// Data that ships with the program, for the demo and the small recipes.
namespace ingot::data {

inline constexpr std::string_view kBuiltInPrefix = "builtin:";

/// The project's docs and sources.
Assets assets();

inline bool names_built_in(std::string_view address) { return address.starts_with(kBuiltInPrefix); }

/// The JSON Lines that such an address stands for. An unknown one is an InputError.
std::string built_in_rows(std::string_view address);

}  // namespace ingot::data
