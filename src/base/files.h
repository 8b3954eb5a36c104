#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ingot {

namespace fs = std::filesystem;

/// The bytes of an input file: mapped if it is a regular file, read if it is a pipe.
/// A file that is missing, unreadable or a folder is an InputError.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

  /// Lets the system take back the pages under `part`. They are read again when next touched.
  void release(std::string_view part) const;

 private:
  std::string_view bytes_;
  bool mapped_ = false;
  std::string piped_;
};

/// A whole input file, with the errors of MappedFile.
std::string read_file(const fs::path& path);

/// False also where that cannot be found out.
bool is_there(const fs::path& path);

/// The same path from the root, without "." and "..". It need not exist, and a link stays a link.
fs::path absolute_path(const fs::path& path);

/// A file being written. Every failure throws std::system_error with the path.
class OutputFile {
 public:
  enum class Mode { kReplace, kAppend };

  explicit OutputFile(fs::path path, Mode mode = Mode::kReplace);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Unbuffered: other processes see the bytes on return.
  void write(std::string_view bytes);
  /// Returns once the bytes are on the disk.
  void sync();

 private:
  fs::path path_;
  int descriptor_;
};

/// Replaces `path` so that a crash leaves either the old content or the new.
void write_file_atomically(const fs::path& path, std::string_view bytes);

/// A folder that appears whole or not at all: fill `path()`, then `commit()`.
class StagedFolder {
 public:
  /// Marks the names of unfinished files and folders.
  static constexpr std::string_view kSuffix = ".partial";

  /// Where the content of `destination` is gathered.
  static fs::path staging_of(const fs::path& destination);

  /// If `shared`, other processes fill it too, and may have begun.
  explicit StagedFolder(fs::path destination, bool shared = false);
  ~StagedFolder();
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;

  const fs::path& path() const { return staging_; }
  /// Syncs the content and renames it into place, replacing any folder there.
  void commit();

 private:
  fs::path destination_;
  fs::path staging_;
};

/// A new folder that only this user can enter. It is removed with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Removes a folder so that a crash never leaves a part of it under its own name.
void remove_folder_atomically(const fs::path& folder);

/// An exclusive lock on a file, which the system drops when the process ends.
class FileLock {
 public:
  enum class State { kHeld, kTaken, kUnsupported };

  explicit FileLock(const fs::path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  State state() const { return state_; }

 private:
  int descriptor_;
  State state_ = State::kHeld;
};

}  // namespace ingot
