#include "hub/remote.h"

#include <fmt/format.h>

#include <utility>

#include "base/checksum.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/glob.h"

namespace ingot::hub {
namespace {

constexpr std::string_view kDatasets = "hf://datasets/";
/// How long a server that has never answered is tried.
constexpr double kStartUpSeconds = 5;

Listing listing_of(const Repository& repository, const Repository::Files& files,
                   std::string pinned) {
  if (files.empty()) {
    throw InputError({
        .place = repository.place(),
        .cause = "no file of the repository matches",
        .fix = "check the path on the dataset's page; * stays within a folder, and ** does not",
    });
  }
  Listing listing{.revision = repository.commit(), .pinned = std::move(pinned)};
  for (const auto& [path, file] : files) listing.files.push_back(file);
  return listing;
}

[[noreturn]] void refuse_form(const std::string& place, std::string_view form) {
  throw InputError({.place = redacted(place),
                    .cause = "this does not name a dataset on the hub",
                    .fix = fmt::format("write {}", form)});
}

}  // namespace

Remote::Remote(Cache downloads, double retry_seconds)
    : downloads_(std::move(downloads)),
      retries_(std::make_shared<Retries>(retry_seconds, kStartUpSeconds)),
      lister_(downloads_.folder() / "listings", *retries_) {}

Listing Remote::list(const std::string& place) const {
  if (!place.starts_with("hf://")) return list_url(place);
  constexpr const char* kForm = "hf://datasets/OWNER/NAME[@REVISION][/FILE, FOLDER or GLOB]";
  if (!place.starts_with(kDatasets)) refuse_form(place, kForm);
  auto glob = std::string_view(place).substr(kDatasets.size());
  const auto name = RepositoryName::take(RepositoryName::Kind::kDataset, glob);
  if (!name) refuse_form(place, kForm);

  return lister_.list({.address = place, .is_fixed = name->is_fixed()}, [&](const Retries& tries) {
    Repository repository(*name, place, tries);
    return listing_of(
        repository, matching_files(repository, std::string(glob)),
        fmt::format("{}{}{}{}", kDatasets, repository.pinned(), glob.empty() ? "" : "/", glob));
  });
}

Listing Remote::list(const DatasetName& dataset) const {
  std::string_view rest = dataset.name;
  const auto name = RepositoryName::take(RepositoryName::Kind::kDataset, rest);
  if (!name || !rest.empty()) refuse_form(dataset.name, "OWNER/NAME or OWNER/NAME@REVISION");

  const Lister::Query query{.address = dataset.name,
                            .selection = dataset.config.value_or("") + '\n' + dataset.split,
                            .is_fixed = name->is_fixed()};
  return lister_.list(query, [&](const Retries& tries) {
    Repository repository(*name, dataset.name, tries);
    const auto& top = repository.files("", /*recursive=*/false);
    const auto card = top.find("README.md");
    const auto text =
        card == top.end() ? "" : read_file(*download(card->second, downloads_, tries));
    return listing_of(repository, split_files(repository, dataset, text), repository.pinned());
  });
}

Listing Remote::list_url(const std::string& url) const {
  const bool is_redacted = lacks_credentials(url);
  auto listing = lister_.list({.address = url, .is_fixed = is_redacted}, [&](const Retries& tries) {
    Listing found{.files = {probe(url, tries)}, .pinned = redacted(url)};
    // URLs of different files may be the same once redacted.
    if (lacks_credentials(found.pinned)) found.pinned += '#' + checksum(found.files[0].version);
    return found;
  });
  listing.files[0].url = url;  // a saved listing lacks the credentials
  return listing;
}

bool Remote::has(const RemoteFile& file) const {
  return downloads_.find(cache_key(file)) != nullptr;
}

Lease Remote::fetch(const RemoteFile& file, const std::stop_token& stop) const {
  return download(file, downloads_, *retries_, stop);
}

bool Remote::serves_parts(const RemoteFile& file) const {
  // A signed URL expires, and a resume may lack any credentials.
  return !lacks_credentials(redacted(file.url)) && downloads_.keeps(file.size);
}

Lease Remote::fetch_part(const RemoteFile& file, ByteRange part,
                         const std::stop_token& stop) const {
  if (auto whole = downloads_.find(cache_key(file))) return whole;
  try {
    return download_part(file, part, downloads_, *retries_, stop);
  } catch (const NoRanges&) {
    return fetch(file, stop);
  }
}

bool Remote::offline() { return is_offline(); }

}  // namespace ingot::hub
