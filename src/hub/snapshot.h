#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hub/model_cache.h"

namespace ingot::hub {

/// OWNER/NAME[@REVISION], unless that has a file's suffix or is a path that exists.
std::optional<RepositoryName> model_on_hub(const std::string& source);

/// A model's repository at one commit, as a folder in the cache that is filled as far as needed.
/// The cache stands in for a hub that is forbidden, out of reach or closed to this user.
class Snapshot {
 public:
  /// `source` is how the user wrote `name`. What cannot be had is an InputError that says why.
  /// Where the cache stands in, one who `needs_weights` gets the last commit that has them there.
  Snapshot(std::string source, const RepositoryName& name, bool needs_weights = false);

  const fs::path& folder() const { return folder_; }
  /// OWNER/NAME@COMMIT
  std::string pinned() const { return name_.id + '@' + commit_; }
  /// As the user wrote it, but never without its @REVISION.
  std::string with_revision() const { return name_.id + '@' + name_.revision; }

  /// Of the repository's files, in order.
  std::vector<std::string> paths() const;
  bool lists(const std::string& path) const { return files_.contains(path); }
  bool is_checkpoint() const {
    return lists("manifest.json") && lists("weights.safetensors") && !lists("config.json");
  }
  /// Puts those of the files that are listed into the folder.
  void fetch(const std::vector<std::string>& paths) const;

  /// An InputError for a file that is not listed. Where only the cache could be asked, it says that
  /// in place of `cause` and `fix`.
  [[noreturn]] void refuse_lack(const std::string& path, std::string cause, std::string fix) const;

 private:
  void ask_hub(const Retries& retries);
  bool take_from_cache();
  bool take_commit(const std::string& commit);
  void take_last_complete();
  bool take_folder(const fs::path& folder);
  void find(bool needs_weights);

  std::string source_;
  RepositoryName name_;
  ModelCache cache_;
  std::string commit_;
  fs::path folder_;
  Repository::Files files_;
  bool is_listed_ = true;  // otherwise `files_` names just what lies in the folder
};

}  // namespace ingot::hub
