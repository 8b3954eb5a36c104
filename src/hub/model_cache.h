#pragma once

#include <optional>
#include <string>

#include "hub/repository.h"

// One model in the cache that Hugging Face's clients share. Under models--OWNER--NAME/ lie
//   blobs/HASH               the content of a file, or with .incomplete what has arrived of it
//   snapshots/COMMIT/PATH    a link to a blob
//   refs/REVISION            the commit that a branch or a tag was last seen at
//   trees/COMMIT.json        the listing of a commit, which older clients do not write
//   complete/REVISION        ingot's own: the last commit that it left while that had its weights
// Whoever downloads a blob holds .locks/models--OWNER--NAME/HASH.lock.
namespace ingot::hub {

class ModelCache {
 public:
  /// Creates nothing until something is added.
  explicit ModelCache(RepositoryName name);

  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

  /// What the revision was last seen to be.
  std::optional<std::string> commit() const;
  /// The latest commit that the revision was seen to be, and whose weights are here.
  std::optional<std::string> last_with_weights() const;
  std::optional<Repository::Files> listing(const std::string& commit) const;
  /// Keeps these two for later, if the cache can be written.
  void remember(const std::string& commit, const Repository::Files& files) const;

  /// Whether the snapshot has the file. A small one may have been edited there, but not cut off.
  bool has(const std::string& commit, const std::string& path, const RemoteFile& file) const;
  /// How much of it is still to be downloaded.
  int64_t missing_bytes(const RemoteFile& file) const;
  /// An InputError unless the cache can be written and has that much room.
  void require_room(int64_t bytes) const;
  /// Puts the file into the snapshot, after downloading it unless another commit or process has.
  void add(const std::string& commit, const std::string& path, const RemoteFile& file,
           const Retries& retries) const;

 private:
  fs::path blob(const RemoteFile& file) const;
  /// The revision's file in the folder `kind`, and the commit that it holds.
  std::optional<fs::path> ref(const char* kind) const;
  std::optional<std::string> read_ref(const char* kind) const;
  bool has_weights(const std::string& commit) const;
  void download_blob(const RemoteFile& file, const Retries& retries) const;

  RepositoryName name_;
  fs::path folder_;
};

}  // namespace ingot::hub
