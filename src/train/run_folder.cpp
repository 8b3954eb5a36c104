#include "train/run_folder.h"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "base/console.h"
#include "base/error.h"
#include "base/version.h"
#include "data/paths.h"
#include "report/monitor.h"

namespace ingot::train {
namespace {

constexpr std::string_view kConfigHeader =
    "# Every key of this run. `ingot train THIS_FILE out=NEW` repeats it.\n";

void remove_unfinished(const fs::path& folder) {
  if (!fs::is_directory(folder)) return;
  for (const auto& entry : fs::directory_iterator(folder)) {
    std::error_code in_use;  // by a reader on NFS; it is left for the next start
    if (entry.path().extension() == StagedFolder::kSuffix) fs::remove_all(entry.path(), in_use);
  }
}

[[noreturn]] void refuse_unwritable(const fs::path& path, const std::system_error& error) {
  throw InputError(
      {.key = "out",
       .cause = fmt::format("cannot write to {}: {}", path.string(), error.code().message()),
       .fix = "choose a folder that you may write to"});
}

}  // namespace

RunFolder::RunFolder(fs::path path, bool leads) : path_(std::move(path)), leads_(leads) {
  if (!leads) return;
  try {
    if (is_run()) {
      lock();
    } else if (fs::exists(path_) && !(fs::is_directory(path_) && fs::is_empty(path_))) {
      throw InputError({.key = "out",
                        .cause = fmt::format("{} exists and is not an ingot run", path_.string()),
                        .fix = "choose a new or an empty folder"});
    }
  } catch (const std::system_error& error) {
    refuse_unwritable(path_, error);
  }
}

bool RunFolder::is_run() const {
  // A copy of a run may have lost its hidden file.
  return fs::exists(path_ / data::kRunMarker) ||
         (fs::is_regular_file(config()) && fs::exists(metrics()) &&
          read_file(config()).starts_with(kConfigHeader));
}

void RunFolder::lock() {
  const auto state = lock_.emplace(path_ / data::kRunMarker).state();
  if (state == FileLock::State::kTaken) {
    throw InputError({.key = "out",
                      .cause = fmt::format("another ingot is training in {}", path_.string()),
                      .fix = "wait for it, stop it, or choose another folder"});
  }
  if (state == FileLock::State::kUnsupported) {
    console::warn(fmt::format("{} cannot be locked; start only one run in it", path_.string()));
  }
}

void RunFolder::claim() {
  claimed_ = !leads_;
  if (!leads_) return;
  try {
    fs::create_directories(path_);
    if (!lock_) {
      lock();
      // Another process may have come and gone since the folder was found empty.
      if (fs::exists(checkpoints())) {
        throw InputError(
            {.key = "out",
             .cause = fmt::format("another ingot has just trained in {}", path_.string()),
             .fix = "run the command again to go on with that run"});
      }
    }
    remove_unfinished(path_);
    remove_unfinished(checkpoints());
  } catch (const std::system_error& error) {
    refuse_unwritable(path_, error);
  }
}

void RunFolder::clear() const {
  remove_folder_atomically(model());
  for (const auto& folder : {checkpoints(), adapter(), best(), traces(), memory()})
    remove_folder_atomically(folder);
  for (const auto& file : {metrics(), tensor_stats(), preflight()}) fs::remove(file);
  report::remove_logs(path_);
}

void RunFolder::write_config(const config::Value& resolved) const {
  write_file_atomically(config(),
                        fmt::format("{}# Written by ingot {}, commit {}.\n{}", kConfigHeader,
                                    version::kNumber, version::kCommit, config::to_yaml(resolved)));
}

}  // namespace ingot::train
