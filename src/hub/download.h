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

/// Completes the file at `path`. It goes on where an earlier call ended, shows its progress, and
/// checks the result against what the listing said.
void download_to(const RemoteFile& file, const fs::path& path, const Retries& retries,
                 const std::stop_token& stop = {});

/// The file from the cache, downloaded first if need be. Null if stopped.
Lease download(const RemoteFile& file, const Cache& cache, const Retries& retries,
               const std::stop_token& stop = {});

/// The server sends the whole file, whatever is asked for.
struct NoRanges : std::exception {};

/// `download` for a part of the file, as an entry of its own. No hash covers it.
Lease download_part(const RemoteFile& file, ByteRange part, const Cache& cache,
                    const Retries& retries, const std::stop_token& stop = {});

}  // namespace ingot::hub
