#include "hub/listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "base/json.h"
#include "hub/address.h"
#include "hub/environment.h"

namespace ingot::hub {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RemoteFile, name, version, size, url, sha256, etag,
                                                modified, git_hash, is_large)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Listing, files, revision, pinned)

namespace {

/// How long a failing server is tried when there is a saved answer to go on with.
constexpr double kSecondsBeforeSaved = 5;

/// The number goes up when the stored form changes.
std::string key_of(const std::string& address, const std::string& selection) {
  return fmt::format("listing 1\n{}\n{}", address, selection);
}

}  // namespace

Lister::Lister(const fs::path& folder, const Retries& retries)
    : cache_(folder, Cache::kNoLimit), retries_(retries) {}

std::optional<Listing> Lister::saved(const Query& query) const {
  const auto entry = cache_.find(key_of(query.address, query.selection));
  if (!entry) return std::nullopt;
  return Json::parse(read_file(*entry)).get<Listing>();
}

Listing Lister::list(const Query& query, const Ask& ask) const {
  const auto earlier = saved(query);
  if (earlier && (query.is_fixed || is_offline())) return *earlier;
  if (lacks_credentials(query.address)) refuse_without_credentials(query.address);
  require_network(redacted(query.address));

  const Retries brief(std::min(retries_.seconds(), kSecondsBeforeSaved), 0);
  const auto fall_back = [&] {
    if (!earlier) throw;
    console::warn(fmt::format("{}: the server does not answer, so the cached listing is used",
                              redacted(query.address)));
    return *earlier;
  };
  try {
    auto listing = ask(earlier ? brief : retries_);
    auto stored = listing;
    for (auto& file : stored.files) file.url = redacted(file.url);
    for (const auto& address : {query.address, listing.pinned}) {
      cache_.put(key_of(address, query.selection), json_line(stored));
    }
    return listing;
  } catch (const Unreachable&) {
    return fall_back();
  } catch (const GaveUp&) {
    return fall_back();
  }
}

}  // namespace ingot::hub
