#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ingot::hub {

/// A whole, verified file of a cache. No process evicts it while a copy of this lives.
using Lease = std::shared_ptr<const fs::path>;

/// A folder of files that can be made again, shared by any number of threads and processes.
/// An entry appears whole or not at all, and a damaged one counts as missing. Past the limit, the
/// entries that were used longest ago go first.
class Cache {
 public:
  /// Creates nothing until an entry is added.
  Cache(fs::path folder, int64_t limit_bytes);

  /// Null if there is no such entry. `key` is any text that says what made it.
  Lease find(std::string_view key) const;

  /// The entry, made first if it is missing. `make` writes the file that it is given, which still
  /// holds whatever an interrupted call left there. Others who want the same key wait meanwhile.
  Lease obtain(std::string_view key, const std::function<void(const fs::path&)>& make) const;

 private:
  fs::path folder_;
  int64_t limit_bytes_;
};

/// INGOT_CACHE, else `ingot` under XDG_CACHE_HOME or ~/.cache.
fs::path default_cache_folder();

}  // namespace ingot::hub
