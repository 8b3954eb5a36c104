#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace ingot::data {

/// The file that marks a folder as a run.
inline constexpr const char* kRunMarker = ".ingot-run";

/// The files that a file, folder or glob stands for, in name order. A folder gives all files below
/// it but hidden ones, runs, and READMEs and licences beside data that is not plain text. Finding
/// nothing is an InputError.
std::vector<fs::path> expand_paths(const fs::path& path);

/// "a.txt", or "a.txt and 2 more files".
std::string name_files(const std::vector<fs::path>& files);

/// Changes ASCII letters only, in any locale.
std::string lower_case(std::string name);

}  // namespace ingot::data
