#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "hub/cache.h"

// URLs and the Hugging Face hub. HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE work as in its clients.
namespace ingot::hub {

/// Whether a place is an http(s):// or hf:// address rather than a path.
bool is_remote(std::string_view place);

/// The address without credentials: the only form that may be printed or stored.
std::string redacted(std::string_view place);

/// A hub dataset as the `datasets` library names it.
struct DatasetName {
  std::string name;  // OWNER/NAME[@REVISION]
  std::optional<std::string> config;
  std::string split = "train";
};

struct RemoteFile {
  std::string name;     // for messages and fingerprints; redacted, and ends in the file's suffix
  std::string version;  // changes when the content does: a hash, an ETag or a date
  int64_t size = 0;     // 0 if the server does not say
  std::string url;      // may hold credentials
};

struct Listing {
  std::vector<RemoteFile> files;  // in no promised order
  std::string revision;           // the commit of a hub repository; "" for a URL
  std::string pinned;             // the redacted address, with that commit as its revision
};

/// Lists and downloads. A refusal (401, 403, 404), and anything missing while offline, is an
/// InputError at once. Other failures are tried again. Safe to share between threads.
class Remote {
 public:
  /// Listings and files are kept in `downloads`, so that they serve offline too.
  Remote(Cache downloads, double retry_seconds);

  /// A URL, or hf://datasets/OWNER/NAME[@REVISION][/FILE, FOLDER or GLOB].
  Listing list(const std::string& place) const;
  Listing list(const DatasetName& dataset) const;

  /// Whether `fetch` would need no network.
  bool has(const RemoteFile& file) const;
  /// Downloads the file unless it is cached. A request to stop ends it soon, with null.
  Lease fetch(const RemoteFile& file, const std::stop_token& stop = {}) const;

  static bool offline();

 private:
  Cache downloads_;
  double retry_seconds_;
};

enum class Want { kTokenizer, kConfigAndTokenizer, kWholeModel };

/// `source` itself if that path exists or it does not look like OWNER/NAME[@REVISION]. Otherwise
/// a folder in the cache with the wanted files of that hub model.
fs::path resolve_model(const std::string& source, Want want);

}  // namespace ingot::hub
