#pragma once

#include <string_view>

// What this program was built from. cmake/version.cmake defines these.
namespace ingot::version {

extern const std::string_view kNumber;
/// With "-dirty" if the sources differed from it; "unknown" outside a git checkout.
extern const std::string_view kCommit;
/// A hash of all of src/, so it tells two dirty builds apart.
extern const std::string_view kSources;

}  // namespace ingot::version
