#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "hub/remote.h"

namespace ingot::data {

/// A file of data, here or on a server.
class InputFile {
 public:
  /// A pipe is read to its end, and kept in a temporary file.
  explicit InputFile(std::string path);
  /// So is this content.
  InputFile(std::string name, std::string_view content);
  /// Downloads the file at once if the server does not tell its size.
  InputFile(hub::RemoteFile file, const hub::Remote& remote);

  /// For messages, and for the suffix. It holds no credentials.
  const std::string& name() const { return name_; }
  /// In bytes, as stored.
  int64_t size() const { return size_; }
  bool is_remote() const { return download_ != nullptr; }
  /// Whether `fetch` would need no network.
  bool is_here() const;
  /// Of a remote file: changes when its content does.
  const std::string& version() const { return download_->file.version; }

  /// The file on this machine, downloaded if need be. Throws Interrupted on a request to stop.
  hub::Lease fetch(const std::stop_token& stop = {}) const;
  /// Whether it has yet to be downloaded, and may be a part at a time.
  bool comes_in_parts() const;
  /// Of a remote file: a file of just that part, or else the whole one.
  hub::Lease fetch_part(hub::ByteRange part, const std::stop_token& stop) const;

 private:
  struct Download {
    hub::RemoteFile file;
    hub::Remote remote;
  };

  std::string name_;
  int64_t size_ = 0;
  std::shared_ptr<const Download> download_;
  hub::Lease copy_;  // of a pipe, or of given content
};

int64_t total_size(std::span<const InputFile> files);

/// "a.txt", or "a.txt and 2 more files".
std::string name_files(std::span<const InputFile> files);

/// Follows the files' sizes and content, but not their names or dates. Of local files past 256 MB
/// in all it reads only samples; for remote ones it takes the server's word.
std::string fingerprint_files(std::span<const InputFile> files);

}  // namespace ingot::data
