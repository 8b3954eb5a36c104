#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hub/cache.h"
#include "hub/retry.h"

namespace ingot::hub {

struct RemoteFile {
  std::string name;     // for messages and fingerprints; redacted, and ends in the file's suffix
  std::string version;  // changes when the content does
  int64_t size = 0;     // 0 if the server does not say
  std::string url;      // may hold credentials; for a file of the hub, what follows the endpoint
  std::string sha256;   // this and the next two are "" if the server does not say
  std::string etag;
  std::string modified;
  std::string git_hash;  // on the hub: of the content or, for a large file, of its pointer
  bool is_large = false;
};

struct ByteRange {
  int64_t first;
  int64_t size;
};

struct Listing {
  std::vector<RemoteFile> files;  // in no promised order
  std::string revision;           // the commit of a hub repository; "" for a URL
  /// The redacted address in a form that lists the same files again: with that commit as its
  /// revision, or, if credentials were taken out, with a fragment that names the cached listing.
  std::string pinned;
};

/// Lists through a cache of its own, without credentials and without a limit, so that an address
/// that was listed once needs no network again.
class Lister {
 public:
  using Ask = std::function<Listing(const Retries&)>;

  struct Query {
    std::string address;    // as given
    std::string selection;  // whatever else decides the answer
    bool is_fixed = false;  // the answer cannot change, so a saved one is as good as a new one
  };

  Lister(const fs::path& folder, const Retries& retries);

  /// The server's answer to `ask`. The saved answer stands in for it when offline, and, with a
  /// warning, when the server does not answer.
  Listing list(const Query& query, const Ask& ask) const;

  std::optional<Listing> saved(const Query& query) const;

 private:
  Cache cache_;
  const Retries& retries_;
};

}  // namespace ingot::hub
