#include "hub/snapshot.h"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/console.h"
#include "base/units.h"
#include "hub/environment.h"
#include "hub/http.h"
#include "hub/remote.h"

namespace ingot::hub {
namespace {

constexpr double kModelRetrySeconds = 600;
/// How long a failing server is tried when the cache can stand in.
constexpr double kSecondsBeforeCache = 5;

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

Problem explained(const Refusal& refusal, const RepositoryName& name) {
  Problem problem = refusal.problem();
  const auto page = redacted(fmt::format("{}/{}", hub_endpoint(), name.id));
  const bool has_token = !hub_token().empty();
  if (refusal.reason == "GatedRepo") {
    problem.cause = fmt::format("the model is gated (HTTP {})", refusal.status);
    problem.fix = fmt::format(
        "accept its terms at {}, and {}", page,
        has_token ? "check that HF_TOKEN is that account's and may read gated repositories"
                  : "set HF_TOKEN to a token of that account");
  } else if (refusal.reason == "RevisionNotFound") {
    problem.cause = fmt::format("it has no branch, tag or commit {}", name.revision);
    problem.fix = fmt::format("use one of those at {}/tree/main", page);
  } else if (refusal.reason == "RepoNotFound") {
    problem.cause =
        fmt::format("the hub has no such model, or it is private (HTTP {})", refusal.status);
    problem.fix = has_token ? "check the name, and that the account of HF_TOKEN has access"
                            : "check the name; for a private model, set HF_TOKEN";
  }
  return problem;
}

}  // namespace

std::optional<RepositoryName> model_on_hub(const std::string& source) {
  std::error_code ignored;
  if (!names_hub_model(source) || fs::exists(fs::symlink_status(source, ignored))) {
    return std::nullopt;
  }
  std::string_view rest = source;
  return RepositoryName::take(RepositoryName::Kind::kModel, rest);
}

Snapshot::Snapshot(std::string source, const RepositoryName& name, bool needs_weights)
    : source_(std::move(source)), name_(name), cache_(name) {
  // A command opens a model several times, and a branch may move meanwhile.
  static std::mutex mutex;
  static std::map<std::string, Snapshot> opened;
  const std::scoped_lock lock(mutex);
  if (const auto earlier = opened.find(name.id + '@' + name.revision); earlier != opened.end()) {
    *this = earlier->second;
    return;
  }

  const bool may_be_path = source_.find('@') == std::string::npos && !take_from_cache();
  if (const auto meant = may_be_path ? path_meant(source_) : ""; !meant.empty()) {
    throw InputError({
        .place = source_,
        .cause = "no such file or folder",
        .fix =
            fmt::format("did you mean {}? For a model on the hub, write {}@main", meant, source_),
    });
  }
  // A fault of the token is none of the path.
  if (may_be_path && !is_offline()) hub_token();
  try {
    find(needs_weights);
  } catch (const InputError& error) {
    if (!may_be_path) throw;
    const auto& problem = error.problem();
    throw InputError({
        .place = problem.place,
        .cause = fmt::format("no such file or folder, and as a hub model: {}", problem.cause),
        .fix = fmt::format("check the path; for a hub model, {}", problem.fix),
    });
  }
  opened.emplace(name.id + '@' + name.revision, *this);
  opened.emplace(pinned(), *this);
}

void Snapshot::find(bool needs_weights) {
  const bool is_cached = take_from_cache();
  if (is_cached && is_offline() && needs_weights) take_last_complete();
  if (is_cached && (is_offline() || (name_.is_fixed() && is_listed_))) return;
  require_network(source_);
  const auto fall_back = [&](std::string_view why) {
    if (needs_weights) take_last_complete();
    console::warn(
        fmt::format("{}: {}, so the cached commit {:.12} is used", source_, why, commit_));
  };
  try {
    ask_hub(Retries(is_cached ? kSecondsBeforeCache : kModelRetrySeconds, 0));
  } catch (const Refusal& refusal) {
    const Problem problem = explained(refusal, name_);
    if (!is_cached || refusal.reason == "RevisionNotFound") throw InputError(problem);
    fall_back(problem.cause);
  } catch (const Unreachable&) {
    if (!is_cached) throw;
    fall_back("the server does not answer");
  } catch (const GaveUp&) {
    if (!is_cached) throw;
    fall_back("the server does not answer");
  }
}

void Snapshot::ask_hub(const Retries& retries) {
  Repository repository(name_, source_, retries);
  const auto known = cache_.listing(repository.commit());
  files_ = known ? *known : repository.files("", /*recursive=*/true);
  commit_ = repository.commit();
  folder_ = cache_.snapshot(commit_);
  is_listed_ = true;
  cache_.remember(commit_, files_);
}

bool Snapshot::take_commit(const std::string& commit) {
  commit_ = commit;
  folder_ = cache_.snapshot(commit_);
  auto listing = cache_.listing(commit_);
  if (!listing) return take_folder(cache_.snapshot(commit_));
  files_ = *std::move(listing);
  is_listed_ = true;
  return true;
}

void Snapshot::take_last_complete() {
  const auto earlier = cache_.last_with_weights();
  if (!earlier || *earlier == commit_) return;
  console::warn(fmt::format("{}: the cache lacks the weights of commit {:.12}, so {:.12} is used",
                            source_, commit_, *earlier));
  take_commit(*earlier);
}

bool Snapshot::take_from_cache() {
  if (const auto commit = cache_.commit(); commit && take_commit(*commit)) return true;
  // Where earlier versions of ingot kept models.
  const auto former = default_cache_folder() / "models";
  const Retries none(0, 0);
  const auto listing = Lister(former / ".listings", none).saved({.address = source_});
  if (!listing) return false;
  commit_ = listing->revision;
  return take_folder(former / name_.id / commit_);
}

bool Snapshot::take_folder(const fs::path& folder) {
  files_.clear();
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored)) files_[entry.path().lexically_relative(folder)] = {};
  }
  folder_ = folder;
  is_listed_ = false;
  return !files_.empty();
}

std::vector<std::string> Snapshot::paths() const {
  std::vector<std::string> paths;
  for (const auto& [path, file] : files_) paths.push_back(path);
  return paths;
}

void Snapshot::fetch(const std::vector<std::string>& paths) const {
  if (!is_listed_) return;
  Repository::Files missing;
  int64_t bytes = 0;
  for (const auto& path : paths) {
    const auto file = files_.find(path);
    if (file == files_.end() || cache_.has(commit_, path, file->second)) continue;
    if (!missing.insert(*file).second || cache_.missing_bytes(file->second) == 0) continue;
    require_network(file->second.name);
    bytes += cache_.missing_bytes(file->second);
  }
  if (missing.empty()) return;
  cache_.require_room(bytes);
  if (bytes > 0) {
    const auto what =
        missing.size() == 1 ? missing.begin()->first : fmt::format("{} files", missing.size());
    console::note(fmt::format("Downloading {} of {} ({}) into {}.", what, name_.id,
                              format_bytes(static_cast<double>(bytes)),
                              hub_cache_folder().string()));
  }
  const Retries retries(kModelRetrySeconds, 0);
  try {
    for (const auto& [path, file] : missing) cache_.add(commit_, path, file, retries);
  } catch (const Refusal& refusal) {
    throw InputError(explained(refusal, name_));
  }
}

void Snapshot::refuse_lack(const std::string& path, std::string cause, std::string fix) const {
  if (is_listed_)
    throw InputError({.place = source_, .cause = std::move(cause), .fix = std::move(fix)});
  throw InputError({
      .place = source_,
      .cause = fmt::format(
          "its {} is not in the cache, and {}", path,
          is_offline() ? "HF_HUB_OFFLINE forbids a download" : "the hub cannot be asked"),
      .fix = "run `ingot fetch` with the same settings and HF_HOME where the hub can be reached",
  });
}

}  // namespace ingot::hub
