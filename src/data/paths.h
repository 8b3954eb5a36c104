#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// Which files a path stands for, and what their names say.
namespace ingot::data {

/// The files that mark a folder as a run, and as a sweep.
inline constexpr const char* kRunMarker = ".ingot-run";
inline constexpr const char* kSweepMarker = ".ingot-sweep";
inline constexpr std::string_view kShardSuffix = ".shard";

/// The files that a file, folder or glob stands for, in name order. A folder gives all files below
/// it but hidden ones, runs, and those that only describe the others. Of a `datasets` folder with
/// several splits, `split` is taken. Finding nothing is an InputError.
std::vector<std::string> expand_paths(const fs::path& path, std::string_view split = "");

/// The shards that `prepare` wrote into a folder, if it did.
std::vector<std::string> shards_in(const fs::path& folder);

/// Whether the file is a .npy or .bin file of ids.
bool names_token_file(std::string_view name);
bool names_shard(std::string_view name);
bool names_compressed(std::string_view name);

/// Name order, except that numbers go by their value: 2 before 10.
bool naturally_before(std::string_view a, std::string_view b);

/// Changes ASCII letters only, in any locale.
std::string lower_case(std::string name);

}  // namespace ingot::data
