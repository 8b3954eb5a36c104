#include "hub/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "base/console.h"
#include "hub/cache_entry.h"
#include "hub/environment.h"

namespace ingot::hub {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenLooks{10};

Lease lease_of(const std::shared_ptr<PinnedEntry>& entry) { return {entry, &entry->path()}; }

/// A file under a name that nobody else has, removed with the last copy of the result.
Lease make_private(const fs::path& prefix, const Cache::Make& make) {
  std::random_device random;
  const auto name = fmt::format("{}.{:08x}{:08x}", prefix.string(), random(), random());
  Lease file(new fs::path(name), [](const fs::path* path) {
    std::error_code ignored;
    fs::remove(*path, ignored);
    delete path;
  });
  make(*file);
  return file;
}

}  // namespace

struct Cache::State {
  fs::path folder;
  int64_t limit;
  std::once_flag warned;
  std::mutex mutex;
  int64_t room = 0;  // what this process may add before it measures the folder again

  /// A tenth of the limit is freed at once, so that the folder is seldom measured. It is measured
  /// after each tenth that is added, since other processes add to it too.
  void make_room_for(int64_t added) {
    if (limit == kNoLimit) return;
    const std::scoped_lock lock(mutex);
    room -= added;
    if (room >= 0) return;
    const int64_t tenth = limit / 10;
    const int64_t total = evict_entries(folder, limit, limit - tenth);
    room = total > limit ? tenth : std::min(tenth, limit - total);
  }
};

Cache::Cache(fs::path folder, int64_t limit_bytes) : state_(std::make_shared<State>()) {
  state_->folder = std::move(folder);
  state_->limit = limit_bytes;
}

const fs::path& Cache::folder() const { return state_->folder; }

bool Cache::keeps(int64_t bytes) const {
  return bytes <= state_->limit / 2 && PinnedEntry::pin(folder(), "", PinnedEntry::Mode::kWrite);
}

Lease Cache::find(std::string_view key) const {
  const auto entry = PinnedEntry::pin(folder(), key, PinnedEntry::Mode::kRead);
  return entry && entry->verify() ? lease_of(entry) : nullptr;
}

Lease Cache::obtain(std::string_view key, const Make& make, const std::stop_token& stop) const {
  if (auto found = find(key)) return found;
  const auto entry = PinnedEntry::pin(folder(), key, PinnedEntry::Mode::kWrite);
  if (!entry) {
    std::call_once(state_->warned, [&] {
      console::warn(fmt::format("{} cannot be written, so nothing is cached; INGOT_CACHE moves it",
                                folder().string()));
    });
    return make_private(fs::temp_directory_path() / "ingot", make);
  }
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPauseBetweenLooks)) {
    const FileLock lock(entry->beside(".lock"));
    if (lock.state() == FileLock::State::kTaken) continue;
    if (!entry->verify()) {
      if (lock.state() == FileLock::State::kHeld) {
        make(entry->beside(".partial"));
        state_->make_room_for(entry->commit(entry->beside(".partial")));
      } else {
        state_->make_room_for(entry->commit(*make_private(entry->path(), make)));
      }
    }
    // Whoever still gets a lock on the removed file finds the entry whole.
    std::error_code ignored;
    fs::remove(entry->beside(".lock"), ignored);
    return lease_of(entry);
  }
  return nullptr;
}

void Cache::put(std::string_view key, std::string_view bytes) const {
  const auto entry = PinnedEntry::pin(folder(), key, PinnedEntry::Mode::kWrite);
  if (!entry || (entry->verify() && read_file(entry->path()) == bytes)) return;
  const auto write = [&](const fs::path& file) { OutputFile(file).write(bytes); };
  state_->make_room_for(entry->commit(*make_private(entry->path(), write)));
}

fs::path default_cache_folder() {
  const fs::path chosen = variable("INGOT_CACHE");
  return absolute_path(chosen.empty() ? user_cache_folder() / "ingot" : chosen);
}

}  // namespace ingot::hub
