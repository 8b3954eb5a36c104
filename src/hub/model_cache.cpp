#include "hub/model_cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <random>
#include <system_error>
#include <thread>
#include <utility>

#include "base/console.h"
#include "base/json.h"
#include "base/units.h"
#include "hub/address.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/sha256.h"

namespace ingot::hub {
namespace {

constexpr int kTreeFormat = 1;
constexpr const char* kIncomplete = ".incomplete";
constexpr const char* kRefs = "refs";
constexpr const char* kCompleteRefs = "complete";
constexpr std::chrono::milliseconds kPauseForLock{20};

/// -1 if there is no such file.
int64_t size_on_disk(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  return error ? -1 : static_cast<int64_t>(size);
}

/// Has `make` write a file under a name of its own, which then takes the place of `path`.
void replace_by(const fs::path& path, const std::function<void(const fs::path&)>& make) {
  fs::create_directories(path.parent_path());
  const auto own = fmt::format("{}.{:08x}{}", path.string(), std::random_device()(), kIncomplete);
  try {
    make(own);
    fs::rename(own, path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(own, ignored);
    throw;
  }
}

std::string content_or_nothing(const fs::path& path) {
  return size_on_disk(path) > 0 && ::access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
}

Json tree_of(const Repository::Files& files) {
  Json entries = Json::object();
  for (const auto& [path, file] : files) {
    Json& entry = entries[path] = {{"size", file.size}, {"blob_id", file.git_hash}};
    if (file.is_large) entry.update({{"lfs_sha256", file.sha256}, {"lfs_size", file.size}});
  }
  return {{"format_version", kTreeFormat}, {"files", entries}};
}

/// A gated repository lists its large files without their hashes.
bool has_all_hashes(const Repository::Files& files) {
  return std::ranges::none_of(files, [](const auto& listed) {
    return listed.second.is_large && listed.second.sha256.empty();
  });
}

[[noreturn]] void refuse_cache(std::string cause) {
  throw InputError({.place = hub_cache_folder().string(),
                    .cause = std::move(cause),
                    .fix = "set HF_HUB_CACHE to a folder that you may write, and that has room"});
}

[[noreturn]] void refuse_cache(const std::system_error& error) {
  refuse_cache(fmt::format("the model cannot be kept here ({})", error.code().message()));
}

}  // namespace

ModelCache::ModelCache(RepositoryName name) : name_(std::move(name)) {
  auto id = name_.id;
  folder_ = hub_cache_folder() / ("models--" + id.replace(id.find('/'), 1, "--"));
}

std::optional<fs::path> ModelCache::ref(const char* kind) const {
  auto revision = name_.revision;
  for (const char* slash : {"%2F", "%2f"}) {
    for (size_t at = 0; (at = revision.find(slash)) != revision.npos;) revision.replace(at, 3, "/");
  }
  if (name_.is_fixed() || !stays_inside(revision)) return std::nullopt;
  return folder_ / kind / revision;
}

std::optional<std::string> ModelCache::commit() const {
  return name_.is_fixed() ? name_.revision : read_ref(kRefs);
}

bool ModelCache::has_weights(const std::string& commit) const {
  const auto folder = snapshot(commit);
  if (size_on_disk(folder / "model.safetensors") > 0) return true;
  const Json index = Json::parse(content_or_nothing(folder / "model.safetensors.index.json"),
                                 nullptr, /*allow_exceptions=*/false);
  if (!index.contains("weight_map")) return false;
  return std::ranges::all_of(index["weight_map"], [&](const Json& shard) {
    return shard.is_string() && size_on_disk(folder / shard.get<std::string>()) > 0;
  });
}

std::optional<std::string> ModelCache::last_with_weights() const {
  for (const char* kind : {kRefs, kCompleteRefs}) {
    if (auto commit = read_ref(kind); commit && has_weights(*commit)) return commit;
  }
  return std::nullopt;
}

std::optional<std::string> ModelCache::read_ref(const char* kind) const {
  const auto file = ref(kind);
  auto commit = file ? content_or_nothing(*file).substr(0, 40) : "";
  if (!is_hash(commit, 40)) return std::nullopt;
  return commit;
}

std::optional<Repository::Files> ModelCache::listing(const std::string& commit) const {
  try {
    const auto tree = Json::parse(content_or_nothing(folder_ / "trees" / (commit + ".json")));
    if (tree.at("format_version") != kTreeFormat) return std::nullopt;
    Repository::Files files;
    for (const auto& [path, entry] : tree.at("files").items()) {
      if (!stays_inside(path)) return std::nullopt;
      std::optional<std::string> large_hash;
      if (entry.contains("lfs_sha256")) large_hash = entry["lfs_sha256"].get<std::string>();
      files[path] = name_.file(commit, path, entry.at("size"), entry.at("blob_id"), large_hash);
    }
    if (has_all_hashes(files)) return files;
  } catch (const Json::exception&) {
    // One that is missing or damaged is asked for again.
  }
  return std::nullopt;
}

void ModelCache::remember(const std::string& commit, const Repository::Files& files) const {
  const auto write = [](const fs::path& path, const std::string& text) {
    replace_by(path, [&](const fs::path& own) { OutputFile(own).write(text); });
  };
  try {
    // The Python clients take a repository without this folder for a damaged one.
    fs::create_directories(snapshot(commit));
    if (has_all_hashes(files) && !listing(commit)) {
      write(folder_ / "trees" / (commit + ".json"), json_page(tree_of(files)));
    }
    const auto file = ref(kRefs);
    if (!file || read_ref(kRefs) == commit) return;
    if (const auto last = last_with_weights()) write(ref(kCompleteRefs).value(), *last);
    write(*file, commit);
  } catch (const std::system_error&) {
    // A read-only cache serves what it has.
  }
}

fs::path ModelCache::blob(const RemoteFile& file) const {
  if (!file.sha256.empty()) return folder_ / "blobs" / file.sha256;
  return folder_ / "blobs" / (file.git_hash.empty() ? sha256(file.url) : file.git_hash);
}

bool ModelCache::has(const std::string& commit, const std::string& path,
                     const RemoteFile& file) const {
  const auto place = snapshot(commit) / path;
  const int64_t size = size_on_disk(place);
  if (size == file.size) return true;
  if (size <= 0 || file.is_large) return false;
  if (size > file.size || path.ends_with(".jinja") || path.ends_with(".py")) return true;
  return path.ends_with(".json") && Json::accept(content_or_nothing(place));
}

int64_t ModelCache::missing_bytes(const RemoteFile& file) const {
  if (size_on_disk(blob(file)) == file.size) return 0;
  return file.size - std::clamp<int64_t>(size_on_disk(blob(file) += kIncomplete), 0, file.size);
}

void ModelCache::require_room(int64_t bytes) const {
  try {
    fs::create_directories(folder_ / "blobs");
  } catch (const std::system_error& error) {
    refuse_cache(error);
  }
  std::error_code unknown;
  const auto space = fs::space(folder_, unknown);
  // Some network file systems say that they have no size at all.
  if (unknown || space.capacity == 0 || std::cmp_less_equal(bytes, space.available)) return;
  refuse_cache(fmt::format("{} needs {} more, and {} are free here", name_.id,
                           format_bytes(static_cast<double>(bytes)),
                           format_bytes(static_cast<double>(space.available))));
}

void ModelCache::download_blob(const RemoteFile& file, const Retries& retries) const {
  const auto whole = blob(file);
  const auto locks = folder_.parent_path() / ".locks" / folder_.filename();
  const auto download_synced = [&](const fs::path& path) {
    download_to(file, path, retries);
    OutputFile(path, OutputFile::Mode::kAppend).sync();
  };
  bool said = false;
  for (const Stopwatch waited; size_on_disk(whole) != file.size;) {
    require_network(file.name);
    fs::create_directories(locks);
    const FileLock lock(locks / (whole.filename() += ".lock"));
    if (lock.state() == FileLock::State::kTaken) {
      if (waited.seconds() > 1 && !std::exchange(said, true)) {
        console::note(fmt::format("Waiting for another process that downloads {}.", file.name));
      }
      std::this_thread::sleep_for(kPauseForLock);
      continue;
    }
    if (lock.state() == FileLock::State::kUnsupported) {
      replace_by(whole, download_synced);
    } else if (size_on_disk(whole) != file.size) {
      const auto partial = fs::path(whole) += kIncomplete;
      download_synced(partial);
      fs::rename(partial, whole);
    }
    return;
  }
}

void ModelCache::add(const std::string& commit, const std::string& path, const RemoteFile& file,
                     const Retries& retries) const {
  const auto link = snapshot(commit) / path;
  try {
    download_blob(file, retries);
    replace_by(link, [&](const fs::path& own) {
      // Relative, so that the cache can be copied to another machine.
      std::error_code unsupported;
      fs::create_symlink(blob(file).lexically_relative(link.parent_path()), own, unsupported);
      if (unsupported) fs::copy_file(blob(file), own);
    });
  } catch (const std::system_error& error) {
    refuse_cache(error);
  }
}

}  // namespace ingot::hub
