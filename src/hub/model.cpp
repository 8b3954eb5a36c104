#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "hub/download.h"
#include "hub/remote.h"

namespace ingot::hub {
namespace {

constexpr double kRetrySeconds = 600;

std::optional<RepositoryName> model_name(std::string_view source) {
  const auto suffix = fs::path(source).extension();
  if (source.ends_with('/') || suffix == ".json" || suffix == ".model" ||
      suffix == ".safetensors") {
    return std::nullopt;
  }
  const auto name = RepositoryName::take(RepositoryName::Kind::kModel, source);
  return source.empty() ? name : std::nullopt;
}

/// The local path that `source` is a slip for, or "".
std::string path_meant(const fs::path& source) {
  std::vector<std::string> siblings;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(source.parent_path(), ignored)) {
    siblings.push_back(entry.path().filename());
  }
  const auto nearest = nearest_word(source.filename().string(), siblings);
  return nearest.empty() ? "" : source.parent_path() / nearest;
}

/// The folder of one commit: links to files in a cache that evicts nothing, since the folder is
/// read long after it is made.
class Snapshot {
 public:
  Snapshot(const fs::path& root, const RepositoryName& name, Listing listing,
           const Retries& retries)
      : folder_(root / name.id / listing.revision),
        files_(root / ".files", Cache::kNoLimit),
        listing_(std::move(listing)),
        retries_(retries) {}

  const fs::path& folder() const { return folder_; }

  /// False if the top of the repository has no such file.
  bool add(const std::string& name) const {
    const auto file = std::ranges::find(listing_.files, name, [](const RemoteFile& listed) {
      return fs::path(listed.name).filename().string();
    });
    if (file == listing_.files.end()) return false;
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) refuse_folder(error);
    const auto lease = download(*file, files_, retries_);
    // Relative, so that the cache can be copied to another machine.
    fs::create_symlink(lease->lexically_relative(folder_), folder_ / name, error);
    if (error && error != std::errc::file_exists) refuse_folder(error);
    return true;
  }

 private:
  [[noreturn]] void refuse_folder(const std::error_code& error) const {
    throw InputError({.place = folder_.string(),
                      .cause = fmt::format("the model cannot be kept here ({})", error.message()),
                      .fix = "set INGOT_CACHE to a folder that you may write"});
  }

  fs::path folder_;
  Cache files_;
  Listing listing_;
  const Retries& retries_;
};

void add_weights(const Snapshot& snapshot, const std::string& source) {
  constexpr const char* kIndex = "model.safetensors.index.json";
  if (snapshot.add("model.safetensors")) return;
  if (!snapshot.add(kIndex)) {
    throw InputError({.place = source,
                      .cause = "the repository has no model.safetensors, whole or in shards",
                      .fix = "use a revision or a copy with safetensors weights"});
  }
  const auto shards = read_json_object(snapshot.folder() / kIndex).value("weight_map", Json());
  for (const auto& shard : std::set<Json>(shards.begin(), shards.end())) {
    if (shard.is_string() && snapshot.add(shard)) continue;
    throw InputError({.place = source,
                      .cause = fmt::format("its index names {}, which it lacks", shard.dump()),
                      .fix = "use another revision"});
  }
}

Listing list_model(const std::string& source, const RepositoryName& name, const Lister& lister) {
  const Lister::Query query{.address = source, .is_fixed = name.is_fixed()};
  const bool may_be_path = source.find('@') == source.npos && !lister.saved(query);
  if (const auto meant = may_be_path ? path_meant(source) : ""; !meant.empty()) {
    throw InputError({
        .place = source,
        .cause = "no such file or folder",
        .fix = fmt::format("did you mean {}? For a model on the hub, write {}@main", meant, source),
    });
  }
  try {
    return lister.list(query, [&](const Retries& retries) {
      Repository repository(name, source, retries);
      Listing listing{.revision = repository.commit(), .pinned = repository.pinned()};
      for (const auto& [path, file] : repository.files("", /*recursive=*/false)) {
        listing.files.push_back(file);
      }
      return listing;
    });
  } catch (const InputError& error) {
    if (!may_be_path) throw;
    const auto& problem = error.problem();
    throw InputError({
        .place = problem.place,
        .cause = fmt::format("no such file or folder, and as a hub model: {}", problem.cause),
        .fix = fmt::format("check the path; for a hub model, {}", problem.fix),
    });
  }
}

}  // namespace

bool names_hub_model(std::string_view source) { return model_name(source).has_value(); }

fs::path resolve_model(const std::string& source, Want want) {
  std::error_code ignored;
  const auto name = model_name(source);
  if (!name || fs::exists(fs::symlink_status(source, ignored))) return source;

  const auto root = default_cache_folder() / "models";
  const Retries retries(kRetrySeconds, 0);
  const Snapshot snapshot(root, *name,
                          list_model(source, *name, Lister(root / ".listings", retries)), retries);
  const bool has_tokenizer = snapshot.add("tokenizer.json") || snapshot.add("tokenizer.model");
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                           "chat_template.jinja", "chat_template.json", "generation_config.json"}) {
    snapshot.add(file);
  }
  const bool has_config = snapshot.add("config.json");
  if (want == Want::kTokenizer ? !has_tokenizer : !has_config) {
    throw InputError({
        .place = source,
        .cause = want == Want::kTokenizer
                     ? "the repository has no tokenizer.json or tokenizer.model"
                     : "the repository has no config.json",
        .fix = "name a repository that `transformers` saved",
    });
  }
  if (want == Want::kWholeModel) add_weights(snapshot, source);
  return snapshot.folder();
}

}  // namespace ingot::hub
