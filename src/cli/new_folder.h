#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <optional>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "config/types.h"

namespace ingot::cli {

/// The folder that --out names. An InputError unless it is new or empty, and can be made.
inline fs::path new_folder(const std::optional<std::string>& flag) {
  if (flag.value_or("").empty()) {
    throw InputError({.place = "--out", .cause = "it is missing", .fix = "name a new folder"});
  }
  const auto out = absolute_path(config::expand_home(*flag));
  if (is_there(out) && !(fs::is_directory(out) && fs::is_empty(out))) {
    throw InputError({.place = "--out",
                      .cause = fmt::format("{} exists and is not an empty folder", *flag),
                      .fix = "choose a new one"});
  }
  fs::path parent = out.parent_path();
  while (!is_there(parent)) parent = parent.parent_path();
  if (!fs::is_directory(parent) || ::access(parent.c_str(), W_OK | X_OK) != 0) {
    throw InputError({.place = "--out",
                      .cause = fmt::format("{} cannot be made in {}", *flag, parent.string()),
                      .fix = "choose a place in a folder that you may write to"});
  }
  return fs::weakly_canonical(out);
}

}  // namespace ingot::cli
