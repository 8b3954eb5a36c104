#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <stop_token>
#include <string_view>

#include "base/files.h"

namespace ingot::hub {

/// A whole, verified file of a cache. No process evicts it while a copy of this lives. Each one
/// holds a file descriptor, so keep dozens of them, not thousands.
using Lease = std::shared_ptr<const fs::path>;

/// A folder of files that can be made again, shared by any number of threads and processes.
/// An entry appears whole or not at all, and a damaged one counts as missing. Past the limit, the
/// entries that were used longest ago go first. Copies of a Cache are cheap and act as one.
class Cache {
 public:
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();
  /// `find` checksums an entry up to this size every time, and a larger one only if the time of
  /// its last change is not the recorded one.
  static constexpr int64_t kAlwaysVerifiedBytes = int64_t{32} << 20;

  /// Writes the file that it is given, which still holds whatever an interrupted call left there.
  using Make = std::function<void(const fs::path&)>;

  /// Creates nothing until an entry is added.
  Cache(fs::path folder, int64_t limit_bytes);

  const fs::path& folder() const;

  /// Whether entries can be added, and that many bytes of them stay while others come and go.
  bool keeps(int64_t bytes) const;

  /// Null if there is no such entry. `key` is any text that says what made it; only a hash of it
  /// reaches the disk.
  Lease find(std::string_view key) const;

  /// The entry, made first if it is missing. Others who want the same key wait meanwhile; a request
  /// to stop ends that wait, with null. If the folder cannot be written, a missing entry is made
  /// as a temporary file that lasts as long as the lease.
  Lease obtain(std::string_view key, const Make& make, const std::stop_token& stop = {}) const;

  /// Sets an entry whose content may change under one key. Does nothing if the folder cannot be
  /// written.
  void put(std::string_view key, std::string_view bytes) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// INGOT_CACHE, else `ingot` under XDG_CACHE_HOME or ~/.cache.
fs::path default_cache_folder();

}  // namespace ingot::hub
