#pragma once

#include <string>

#include "hub/repository.h"

namespace ingot::hub {

/// Whether the glob matches the whole path. * ? and […] stay within a name, and match no name that
/// starts with a dot; ** stands for any number of names.
bool glob_matches(const fs::path& glob, const fs::path& path);

/// The files that a path or glob names in a repository, and those below the folders that it names.
/// Unless named outright, cards and metadata are left out, and so are files of other kinds beside
/// files of data. Lists only the folder that the glob starts in.
Repository::Files matching_files(Repository& repository, const std::string& glob);

/// The suffix that says how a file of data is stored, without any that says how it is compressed.
/// "" for other files.
std::string data_suffix(const fs::path& path);

}  // namespace ingot::hub
