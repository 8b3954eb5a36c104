#include "hub/repository.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/json.h"
#include "hub/address.h"
#include "hub/environment.h"
#include "hub/http.h"

namespace ingot::hub {
namespace {

constexpr size_t kCommitLength = 40;
constexpr size_t kLargestPage = 256 << 20;

/// Takes the text before the first of `marks` off the front of `text`.
std::string take_until(std::string_view marks, std::string_view& text) {
  const auto taken = text.substr(0, text.find_first_of(marks));
  text.remove_prefix(taken.size());
  return std::string(taken);
}

bool skip(std::string_view prefix, std::string_view& text) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_name(const std::string& word) {
  return !word.empty() && percent_encoded(word) == word && !word.starts_with('.') &&
         word.find('~') == word.npos;
}

[[noreturn]] void refuse_answer(const std::string& place) {
  throw InputError({.place = place,
                    .cause = "the answer of the server is not that of a Hugging Face hub",
                    .fix = "check HF_ENDPOINT, and whether the network asks for a login"});
}

struct Page {
  Json json;
  std::string next;
};

Page get_page(const std::string& url, const std::string& place, const Retries& retries) {
  std::string body;
  Response response;
  retries.run(place, [&] {
    body.clear();
    response = http_ask({.url = url, .place = place}, [&](const Response&, std::string_view piece) {
      if (body.size() > kLargestPage) refuse_answer(place);
      body += piece;
      return true;
    });
  });
  return {Json::parse(body, nullptr, /*allow_exceptions=*/false), response.next_page};
}

}  // namespace

std::optional<RepositoryName> RepositoryName::take(Kind kind, std::string_view& text) {
  const auto owner = take_until("/", text);
  skip("/", text);
  const auto name = take_until("/@", text);
  if (!is_name(owner) || !is_name(name)) return std::nullopt;
  RepositoryName taken{.kind = kind, .id = owner + '/' + name};
  if (skip("@", text)) {
    taken.revision.clear();
    for (const char* prefix : {"refs/pr/", "refs/convert/"}) {
      if (skip(prefix, text)) taken.revision = prefix;
    }
    // In a data set's address a path may follow, so a slash of its revision is written %2F.
    taken.revision += take_until(kind == Kind::kModel ? "" : "/", text);
    if (taken.revision == "~parquet") taken.revision = "refs/convert/parquet";
    if (taken.revision.empty() || taken.revision.starts_with('.')) return std::nullopt;
  }
  skip("/", text);
  return taken;
}

bool RepositoryName::is_fixed() const { return is_hash(revision, kCommitLength); }

RemoteFile RepositoryName::file(const std::string& commit, const std::string& path, int64_t size,
                                const std::string& git_hash,
                                const std::optional<std::string>& large_hash) const {
  const auto root = (kind == Kind::kModel ? "" : "datasets/") + id;
  // Large files have a SHA-256, though a gated repository masks it.
  const auto sha256 = large_hash && is_hash(*large_hash, 64) ? *large_hash : "";
  const auto& other_version = git_hash.empty() ? commit : git_hash;
  return {
      .name = fmt::format("hf://{}/{}", root, path),
      .version = sha256.empty() ? other_version : sha256,
      .size = std::max<int64_t>(0, size),
      .url = fmt::format("/{}/resolve/{}/{}", root, commit, percent_encoded(path, "/")),
      .sha256 = sha256,
      .git_hash = is_hash(git_hash, kCommitLength) ? git_hash : "",
      .is_large = large_hash.has_value(),
  };
}

bool stays_inside(const fs::path& name) {
  return !name.empty() && name.is_relative() && name.native().find('\0') == std::string::npos &&
         std::ranges::none_of(name, [](const fs::path& part) {
           return part.empty() || part == "." || part == "..";
         });
}

Repository::Repository(RepositoryName name, std::string place, const Retries& retries)
    : name_(std::move(name)), place_(std::move(place)), retries_(retries) {
  const auto url = api("revision/" + percent_encoded(name_.revision, "%"));
  const auto info = get_page(url, place_, retries_).json;
  if (info.contains("sha") && info["sha"].is_string()) commit_ = info["sha"];
  if (!is_hash(commit_, kCommitLength)) refuse_answer(place_);
}

const Repository::Files& Repository::files(const std::string& folder, bool recursive) {
  const std::pair key{folder, recursive};
  if (!folders_.contains(key)) folders_[key] = ask_for_files(folder, recursive);
  return folders_[key];
}

std::string Repository::api(std::string_view query) const {
  const bool is_model = name_.kind == RepositoryName::Kind::kModel;
  return fmt::format("{}/api/{}/{}/{}", hub_endpoint(), is_model ? "models" : "datasets", name_.id,
                     query);
}

Repository::Files Repository::ask_for_files(const std::string& folder, bool recursive) const {
  Files files;
  const auto add = [&](const Json& entry) {
    if (entry.at("type") != "file") return;
    const std::string path = entry.at("path");
    if (!stays_inside(path)) refuse_answer(place_);
    std::optional<std::string> large_hash;
    if (entry.contains("lfs") && entry["lfs"].is_object())
      large_hash = entry["lfs"].value("oid", "");
    files[path] = name_.file(commit_, path, entry.value("size", int64_t{0}), entry.value("oid", ""),
                             large_hash);
  };

  auto url = api(fmt::format("tree/{}{}{}{}", commit_, folder.empty() ? "" : "/",
                             percent_encoded(folder, "/"), recursive ? "?recursive=true" : ""));
  std::set<std::string> asked;
  try {
    while (!url.empty()) {
      if (!asked.insert(url).second) refuse_answer(place_);
      const auto page = get_page(url, place_, retries_);
      if (!page.json.is_array()) refuse_answer(place_);
      std::ranges::for_each(page.json, add);
      url = page.next;
    }
  } catch (const Json::exception&) {
    refuse_answer(place_);
  } catch (const Refusal& refusal) {
    const bool no_such_folder = refusal.status == 404 && asked.size() == 1 && !folder.empty();
    if (!no_such_folder) throw;
  }
  return files;
}

}  // namespace ingot::hub
