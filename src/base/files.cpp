#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"

namespace ingot {
namespace {

[[noreturn]] void throw_system_error(std::string_view action, const fs::path& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(),
                          fmt::format("cannot {} {}", action, path.string()));
}

std::string fix_for_missing(const fs::path& path) {
  std::vector<std::string> siblings;
  std::error_code ignored;
  for (const auto& entry :
       fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", ignored)) {
    siblings.push_back(entry.path().filename().string());
  }
  const auto nearest = nearest_word(path.filename().string(), siblings);
  if (!nearest.empty()) return fmt::format("check the path; {} is in that folder", nearest);
  return "check the path; in a run file it is relative to that file, else to the working directory";
}

[[noreturn]] void throw_unreadable(const fs::path& path, int code) {
  if (code == ENOENT) {
    throw InputError(
        {.place = path.string(), .cause = "no such file", .fix = fix_for_missing(path)});
  }
  throw InputError({
      .place = path.string(),
      .cause = fmt::format("cannot be read ({})", std::generic_category().message(code)),
      .fix = "name a file that you may read",
  });
}

struct Closer {
  int descriptor;
  ~Closer() { ::close(descriptor); }
};

void sync_path(const fs::path& path) {
  const int descriptor = ::open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_system_error("open", path);
  const Closer closer{descriptor};
  // Some file systems cannot sync a folder, and say so with EINVAL.
  if (::fsync(descriptor) != 0 && errno != EINVAL) throw_system_error("sync", path);
}

/// Swaps two existing names in one step, where the system can.
bool swap_names([[maybe_unused]] const fs::path& first, [[maybe_unused]] const fs::path& second) {
#ifdef RENAME_EXCHANGE
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
#else
  return false;
#endif
}

fs::path unfinished(fs::path path, std::string_view tag = "") {
  path += tag;
  path += StagedFolder::kSuffix;
  return path;
}

}  // namespace

MappedFile::MappedFile(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_unreadable(path, errno);
  const Closer closer{descriptor};
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) throw_unreadable(path, errno);
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<size_t>(status.st_size);
    void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address != MAP_FAILED) {
      bytes_ = {static_cast<const char*>(address), size};
      mapped_ = true;
      return;
    }
  }
  std::array<char, 65536> buffer{};
  while (const ssize_t count = ::read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) throw_unreadable(path, errno);
    if (count > 0) piped_.append(buffer.data(), static_cast<size_t>(count));
  }
  bytes_ = piped_;
}

MappedFile::~MappedFile() {
  if (mapped_) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::string_view part) const {
  if (!mapped_) return;
  const size_t lead = (part.data() - bytes_.data()) % ::sysconf(_SC_PAGESIZE);
  ::madvise(const_cast<char*>(part.data() - lead), part.size() + lead, MADV_DONTNEED);
}

std::string read_file(const fs::path& path) { return std::string(MappedFile(path).bytes()); }

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path absolute_path(const fs::path& path) {
  fs::path result;
  for (const auto& part : fs::absolute(path)) {
    if (part == "..") {
      // The parent of a link is that of its target.
      std::error_code ignored;
      if (fs::is_symlink(result, ignored)) result = fs::weakly_canonical(result);
      result = result.parent_path();
    } else if (!part.empty() && part != ".") {
      result /= part;
    }
  }
  return result;
}

OutputFile::OutputFile(fs::path path, Mode mode)
    : path_(std::move(path)),
      descriptor_(::open(
          path_.c_str(),
          O_WRONLY | O_CREAT | O_CLOEXEC | (mode == Mode::kAppend ? O_APPEND : O_TRUNC), 0666)) {
  if (descriptor_ < 0) throw_system_error("create", path_);
}

OutputFile::~OutputFile() { ::close(descriptor_); }

void OutputFile::write(std::string_view bytes) {
  constexpr size_t kLargestWrite = size_t{1} << 30;
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kLargestWrite));
    if (count < 0 && errno != EINTR) throw_system_error("write", path_);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void OutputFile::sync() {
  if (::fsync(descriptor_) != 0) throw_system_error("sync", path_);
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  const auto staging = unfinished(path);
  OutputFile file(staging);
  file.write(bytes);
  file.sync();
  fs::rename(staging, path);
  sync_path(path.parent_path());
}

fs::path StagedFolder::staging_of(const fs::path& destination) { return unfinished(destination); }

StagedFolder::StagedFolder(fs::path destination, bool shared)
    : destination_(std::move(destination)), staging_(unfinished(destination_)) {
  if (!shared) fs::remove_all(staging_);
  fs::create_directories(staging_);
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

void StagedFolder::commit() {
  for (const auto& entry : fs::recursive_directory_iterator(staging_)) sync_path(entry.path());
  sync_path(staging_);
  // After an exchange, the destructor removes the old content.
  if (!swap_names(staging_, destination_)) {
    remove_folder_atomically(destination_);
    fs::rename(staging_, destination_);
  }
  sync_path(destination_.parent_path());
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = fs::absolute(parent) / "ingot-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_system_error("create a folder in", parent);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void remove_folder_atomically(const fs::path& folder) {
  const auto doomed = unfinished(folder, ".old");
  fs::remove_all(doomed);
  if (!fs::exists(folder)) return;
  fs::rename(folder, doomed);
  fs::remove_all(doomed);
}

FileLock::FileLock(const fs::path& path)
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw_system_error("create", path);
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    state_ = errno == EWOULDBLOCK ? State::kTaken : State::kUnsupported;
  }
}

FileLock::~FileLock() { ::close(descriptor_); }

}  // namespace ingot
