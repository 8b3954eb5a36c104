#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "hub/cache.h"

// How a cache lies on the disk. An entry is a file named by the hash of its key, and beside it:
//   .record   its size, time of change and checksum. Whoever uses or makes the entry holds a shared
//             lock on this file, an evictor holds an exclusive one, and its time is the last use.
//   .lock     held by whoever makes the entry
//   .partial  what has been made so far
namespace ingot::hub {

/// An entry, present or not, that nobody evicts while this object lives.
class PinnedEntry {
 public:
  enum class Mode { kRead, kWrite };

  /// Null if the entry has no record (kRead), or if its record cannot be written (kWrite).
  static std::shared_ptr<PinnedEntry> pin(const fs::path& folder, std::string_view key, Mode mode);

  PinnedEntry(fs::path path, int record);
  ~PinnedEntry();
  PinnedEntry(const PinnedEntry&) = delete;
  PinnedEntry& operator=(const PinnedEntry&) = delete;

  const fs::path& path() const { return path_; }
  fs::path beside(std::string_view suffix) const;

  /// Whether the file is there as it was recorded. If so, this counts as a use.
  bool verify() const;

  /// Records `made` and moves it into place. Returns its size.
  int64_t commit(const fs::path& made) const;

 private:
  fs::path path_;
  int record_;
};

/// If the entries take more than `limit` bytes, removes unpinned ones, those used longest ago
/// first, until they take at most `target`. Returns what they take then. Other files are left
/// alone.
int64_t evict_entries(const fs::path& folder, int64_t limit, int64_t target);

}  // namespace ingot::hub
