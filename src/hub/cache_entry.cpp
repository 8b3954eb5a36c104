#include "hub/cache_entry.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <system_error>
#include <utility>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "hub/address.h"
#include "hub/sha256.h"

namespace ingot::hub {
namespace {

constexpr size_t kNameLength = 32;
constexpr size_t kShelfLength = 2;  // the start of a name is its folder, to keep folders small
constexpr size_t kStampLength = 34;
constexpr size_t kRecordLength = kStampLength + 16;
/// Without locks there is no telling what is in use, so only what has lain this long is evicted.
constexpr std::chrono::hours kIdleWithoutLocks{24};

fs::path record_of(fs::path entry) { return entry += ".record"; }

/// The size and the time of the last change. It has a fixed width, so that one write replaces it.
std::string stamp_of(const fs::path& file) {
  const auto changed = fs::last_write_time(file).time_since_epoch().count();
  return fmt::format("{:016x} {:016x} ", fs::file_size(file), static_cast<uint64_t>(changed));
}

bool is_linked_at(int descriptor, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(descriptor, &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

bool write_record(const fs::path& path, const std::string& record) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool written = ::write(descriptor, record.data(), record.size()) == std::ssize(record);
  return ::close(descriptor) == 0 && written;
}

struct Stored {
  fs::path path;
  std::vector<fs::path> files;  // all but the record
  int64_t bytes = 0;
  fs::file_time_type used = fs::file_time_type::min();
};

std::vector<Stored> stored_entries(const fs::path& folder) {
  std::vector<Stored> entries;
  std::error_code error;
  for (const auto& shelf : fs::directory_iterator(folder, error)) {
    if (!is_hash(shelf.path().filename().native(), kShelfLength)) continue;
    std::map<std::string, Stored> by_name;
    for (const auto& file : fs::directory_iterator(shelf, error)) {
      const auto name = file.path().filename().string();
      const auto hash = name.substr(0, name.find('.'));
      if (!is_hash(hash, kNameLength)) continue;
      auto& entry = by_name[hash];
      entry.path = shelf.path() / hash;
      entry.used = std::max(entry.used, file.last_write_time(error));
      if (file.path() == record_of(entry.path)) continue;
      entry.files.push_back(file.path());
      const auto bytes = file.file_size(error);
      if (!error) entry.bytes += static_cast<int64_t>(bytes);
    }
    for (auto& [hash, entry] : by_name) entries.push_back(std::move(entry));
  }
  return entries;
}

bool evict(const Stored& entry) {
  const auto record = record_of(entry.path);
  const int descriptor = ::open(record.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  const PinnedEntry closes_it(entry.path, descriptor);
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    if (fs::file_time_type::clock::now() - entry.used < kIdleWithoutLocks) return false;
  }
  if (!is_linked_at(descriptor, record)) return true;  // another evictor was quicker
  std::error_code ignored;
  for (const auto& file : entry.files) fs::remove(file, ignored);
  return fs::remove(record, ignored);
}

}  // namespace

std::shared_ptr<PinnedEntry> PinnedEntry::pin(const fs::path& folder, std::string_view key,
                                              Mode mode) {
  const auto name = sha256(key).substr(0, kNameLength);
  const auto path = folder / name.substr(0, kShelfLength) / name;
  const auto record = record_of(path);
  std::error_code ignored;
  if (mode == Mode::kWrite) fs::create_directories(path.parent_path(), ignored);
  while (true) {
    const int flags = mode == Mode::kWrite ? O_RDWR | O_CREAT : O_RDONLY;
    const int descriptor = ::open(record.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) return nullptr;
    auto entry = std::make_shared<PinnedEntry>(path, descriptor);
    if (::flock(descriptor, LOCK_SH) != 0 && errno == EINTR) continue;
    // An evictor may have removed the record before the lock came.
    if (is_linked_at(descriptor, record)) return entry;
  }
}

PinnedEntry::PinnedEntry(fs::path path, int record) : path_(std::move(path)), record_(record) {}

PinnedEntry::~PinnedEntry() { ::close(record_); }

fs::path PinnedEntry::beside(std::string_view suffix) const { return fs::path(path_) += suffix; }

bool PinnedEntry::verify() const {
  std::string record(kRecordLength, '\0');
  if (::pread(record_, record.data(), record.size(), 0) != std::ssize(record)) return false;
  try {
    const auto stamp = stamp_of(path_);
    const bool untouched = record.starts_with(stamp);
    if (!untouched || std::cmp_less_equal(fs::file_size(path_), Cache::kAlwaysVerifiedBytes)) {
      const auto checksum = file_checksum(path_);
      if (!record.ends_with(checksum)) return false;
      // The cache was copied. With the new time on record, this check is not needed again.
      if (!untouched) write_record(record_of(path_), stamp + checksum);
    }
  } catch (const fs::filesystem_error&) {
    return false;
  } catch (const InputError&) {
    return false;
  }
  ::futimens(record_, nullptr);
  return true;
}

int64_t PinnedEntry::commit(const fs::path& made) const {
  const auto bytes = static_cast<int64_t>(fs::file_size(made));
  // What a power cut does to a smaller file shows in its checksum.
  if (bytes > Cache::kAlwaysVerifiedBytes) OutputFile(made, OutputFile::Mode::kAppend).sync();
  if (!write_record(record_of(path_), stamp_of(made) + file_checksum(made))) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot write {}", record_of(path_).string()));
  }
  fs::rename(made, path_);
  return bytes;
}

int64_t evict_entries(const fs::path& folder, int64_t limit, int64_t target) {
  auto entries = stored_entries(folder);
  int64_t total = 0;
  for (const auto& entry : entries) total += entry.bytes;
  if (total <= limit) return total;
  std::ranges::sort(entries, {}, &Stored::used);
  for (const auto& entry : entries) {
    if (total > target && evict(entry)) total -= entry.bytes;
  }
  return total;
}

}  // namespace ingot::hub
