#pragma once

#include <stop_token>
#include <string>

#include "hub/listing.h"
#include "hub/retry.h"

namespace ingot::hub {

/// Asks for the first bytes of the file at a URL, and says what the server has there.
RemoteFile probe(const std::string& url, const Retries& retries);

/// The key of a file in a cache.
std::string cache_key(const RemoteFile& file);

/// The file from the cache, downloaded first if need be. A download goes on where an earlier one
/// ended, shows its progress, and is checked against what the listing said. Null if stopped.
Lease download(const RemoteFile& file, const Cache& cache, const Retries& retries,
               const std::stop_token& stop = {});

}  // namespace ingot::hub
