#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sweep/facts.h"

namespace ingot::sweep {

enum class Status { kUnfinished, kComplete, kDiverged, kFailed };

inline std::vector<std::string> spellings(Status /*tag*/) {
  return {"unfinished", "complete", "diverged", "failed"};
}

/// What has become of a run.
struct Record {
  Status status = Status::kUnfinished;
  std::string error;
  int64_t failures = 0;
  std::set<std::string> builds;  // checksums of the programs that have trained it
  std::set<int64_t> jobs;        // how many ran at once then
};

struct Run {
  Cell cell;
  Facts facts;
  fs::path folder;
  Record record;

  fs::path log() const { return folder.string() + ".log"; }
};

/// Which of the runs that are there already are deleted, and made again.
enum class Renewal { kNone, kChanged, kAll };

/// A sweep's folder, this process's sole right to it, and its sweep.json. That file has the
/// definition of each run, so that no result is taken for that of another.
class Ledger {
 public:
  /// Locks the folder if it is a sweep already, and otherwise writes nothing. A folder that holds
  /// anything else, or a sweep in progress, is an InputError.
  explicit Ledger(const fs::path& folder);

  const fs::path& folder() const { return folder_; }

  /// Gives each run its folder and its record. A run that was made under another name is found by
  /// its definition. One whose definition has changed is an InputError, unless it is renewed.
  void enter(std::vector<Run>& runs, Renewal renewal);
  void save(const Run& run);

 private:
  fs::path file() const { return folder_ / "sweep.json"; }
  void open();
  void find_earlier(std::vector<Run>& runs) const;
  std::string free_name(const std::string& wanted) const;
  void write() const;

  fs::path folder_;
  std::optional<FileLock> lock_;
  Json entries_ = Json::object();  // by the name of the run's folder
};

}  // namespace ingot::sweep
