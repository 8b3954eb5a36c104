#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hub/repository.h"

namespace ingot::hub {

/// A hub dataset as the `datasets` library names it.
struct DatasetName {
  std::string name;  // OWNER/NAME[@REVISION]
  std::optional<std::string> config;
  std::string split = "train";
};

/// The files of a split: those that the `configs` at the head of the dataset's `card` (its
/// README.md) declare, else those whose names say so. A config or split that is not there is an
/// InputError that names those that are.
Repository::Files split_files(Repository& repository, const DatasetName& dataset,
                              std::string_view card);

}  // namespace ingot::hub
