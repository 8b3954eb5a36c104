#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "hub/address.h"
#include "hub/cache.h"
#include "hub/dataset.h"
#include "hub/listing.h"

// URLs and the Hugging Face hub. HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE work as in its clients.
namespace ingot::hub {

/// Lists and downloads. A refusal (401, 403, 404), and anything missing while offline, is an
/// InputError at once. Other failures are tried again. Safe to share between threads.
class Remote {
 public:
  /// Listings and files are kept in `downloads`, so that they serve offline too.
  Remote(Cache downloads, double retry_seconds);

  /// A URL, or hf://datasets/OWNER/NAME[@REVISION][/FILE, FOLDER or GLOB]. Never empty.
  Listing list(const std::string& place) const;
  Listing list(const DatasetName& dataset) const;

  /// Whether `fetch` would need no network.
  bool has(const RemoteFile& file) const;
  /// Downloads the file unless it is cached. A request to stop ends it soon, with null.
  Lease fetch(const RemoteFile& file, const std::stop_token& stop = {}) const;
  /// Whether parts of it can be had at any later time, and need to come only once.
  bool serves_parts(const RemoteFile& file) const;
  /// `fetch` for a part. It gives the whole file if that is cached, or the server has no ranges.
  Lease fetch_part(const RemoteFile& file, ByteRange part, const std::stop_token& stop = {}) const;

  static bool offline();

 private:
  Listing list_url(const std::string& url) const;

  Cache downloads_;
  std::shared_ptr<const Retries> retries_;
  Lister lister_;
};

/// kWeightsLater downloads what kConfigAndTokenizer does, of a commit that can give weights too.
enum class Want { kTokenizer, kConfigAndTokenizer, kWeightsLater, kWholeModel };

/// Whether `source` has the form OWNER/NAME[@REVISION], and no file's suffix.
bool names_hub_model(std::string_view source);

/// `source` itself if that path exists or it does not look like a model's id. Otherwise a folder in
/// the Hugging Face cache with the wanted files of that hub model, at least.
fs::path resolve_model(const std::string& source, Want want);

/// OWNER/NAME@COMMIT for a hub model, and a path as it is. Within a process a revision stays at
/// one commit.
std::string pin_model(const std::string& source, Want want);

/// A path as it is, or the download of a URL, or that of a hub repository's only file with the
/// first of `suffixes` that any has. The file stays while the process lives.
fs::path resolve_file(const std::string& source, std::span<const std::string> suffixes);

}  // namespace ingot::hub
