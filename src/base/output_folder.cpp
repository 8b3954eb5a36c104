#include "base/output_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace ingot {
namespace {

std::set<fs::path> names_within(const fs::path& folder) {
  std::set<fs::path> names;
  if (!fs::is_directory(folder)) return names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

}  // namespace

OutputFolder::OutputFolder(const fs::path& destination)
    : destination_(destination), earlier_(names_within(destination)), staged_(destination) {}

void OutputFolder::commit() {
  // This is the slow part, so it comes before the look at the destination.
  for (const auto& entry : fs::recursive_directory_iterator(path())) {
    if (entry.is_regular_file()) OutputFile(entry.path(), OutputFile::Mode::kAppend).sync();
  }
  const bool is_new = !fs::exists(destination_);
  if (!is_new && !fs::is_directory(destination_)) set_aside(destination_);
  // An empty folder stays the same folder, as does the working one: a shell may be in it.
  if (is_new || (!earlier_.empty() && names_within(destination_) == earlier_ &&
                 !fs::equivalent(destination_, "."))) {
    staged_.commit();
  } else {
    move_files();
  }
}

void OutputFolder::move_files() {
  const auto present = names_within(destination_);
  std::vector<fs::path> names;
  for (const auto& name : names_within(path())) {
    if (present.contains(name) && !earlier_.contains(name)) set_aside(destination_ / name);
    names.push_back(name);
  }
  for (const auto& name : earlier_) fs::remove(destination_ / name);
  // A folder counts as a model once it has its config.
  std::ranges::stable_partition(
      names, [](const fs::path& name) { return !name.string().ends_with("config.json"); });
  for (const auto& name : names) {
    std::error_code failure;
    fs::rename(path() / name, destination_ / name, failure);
    // The destination may be a mount point.
    if (failure) fs::copy(path() / name, destination_ / name, fs::copy_options::recursive);
  }
}

void OutputFolder::set_aside(const fs::path& taken) const {
  fs::path kept = destination_;
  while (fs::exists(kept)) kept += ".new";
  fs::rename(path(), kept);
  throw std::runtime_error(fmt::format("{} has appeared meanwhile, so the result is in {}",
                                       taken.string(), kept.string()));
}

}  // namespace ingot
