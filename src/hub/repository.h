#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hub/listing.h"

namespace ingot::hub {

struct RepositoryName {
  enum class Kind { kModel, kDataset };

  /// Takes OWNER/NAME[@REVISION] off the front of `text`, with any slash after it. A revision holds
  /// a slash only as in refs/pr/1 and refs/convert/parquet, or as %2F.
  static std::optional<RepositoryName> take(Kind kind, std::string_view& text);

  /// Whether the revision is a commit.
  bool is_fixed() const;
  /// A file of it at a commit, as a listing describes it. A hash that is none is left out.
  RemoteFile file(const std::string& commit, const std::string& path, int64_t size,
                  const std::string& git_hash, const std::optional<std::string>& large_hash) const;

  Kind kind;
  std::string id;  // OWNER/NAME
  std::string revision = "main";
};

/// Whether a name from outside, joined to a folder, names something in that folder.
bool stays_inside(const fs::path& name);

/// The files of a repository on the hub, at one commit. Each folder is listed once.
class Repository {
 public:
  /// By their paths in the repository. None of these leads out of it.
  using Files = std::map<std::string, RemoteFile>;

  /// Asks which commit the revision is. `place` stands for the repository in messages.
  Repository(RepositoryName name, std::string place, const Retries& retries);

  const std::string& place() const { return place_; }
  const std::string& commit() const { return commit_; }
  /// OWNER/NAME@COMMIT
  std::string pinned() const { return name_.id + '@' + commit_; }

  /// The files in a folder ("" is the top), or all below it. None if there is no such folder.
  const Files& files(const std::string& folder, bool recursive);

 private:
  std::string api(std::string_view query) const;
  Files ask_for_files(const std::string& folder, bool recursive) const;

  RepositoryName name_;
  std::string place_;
  const Retries& retries_;
  std::string commit_;
  std::map<std::pair<std::string, bool>, Files> folders_;
};

}  // namespace ingot::hub
