#include "hub/address.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.h"

namespace ingot::hub {
namespace {

constexpr std::string_view kHidden = "***";
constexpr auto kNowhere = std::string_view::npos;
constexpr std::array<std::string_view, 9> kHarmlessParameters{
    "alt", "dl", "download", "export", "format", "gid", "inline", "raw", "ref"};

bool has_scheme(std::string_view place, std::string_view scheme) {
  return place.size() >= scheme.size() &&
         std::ranges::equal(scheme, place.substr(0, scheme.size()),
                            [](char wanted, char letter) { return wanted == (letter | ' '); });
}

struct Parts {
  std::string_view scheme;    // with its ://
  std::string_view userinfo;  // with its @
  std::string_view location;  // the host, port and path
  std::string_view query;
  std::string_view fragment;
};

/// Takes what follows `mark` off `text`.
std::string_view take_after(char mark, std::string_view& text) {
  const size_t at = text.find(mark);
  if (at == kNowhere) return {};
  const auto tail = text.substr(at + 1);
  text = text.substr(0, at);
  return tail;
}

/// Also of a URL that is not valid, since that one is printed too.
Parts parts_of(std::string_view url) {
  Parts parts{.scheme = url.substr(0, url.find("://") + 3)};
  url.remove_prefix(parts.scheme.size());
  const auto authority = url.substr(0, url.find_first_of("/?#"));
  size_t at = authority.rfind('@');
  // If no port follows a colon, a password does, and it holds a / ? or # that is not encoded.
  auto host = authority.substr(at + 1);
  if (!host.starts_with('[') && take_after(':', host).find_first_not_of("0123456789") != kNowhere) {
    at = url.rfind('@');
  }
  parts.userinfo = url.substr(0, at + 1);
  parts.location = url.substr(at + 1);
  if (!has_scheme(parts.scheme, "hf://")) {
    parts.fragment = take_after('#', parts.location);
    parts.query = take_after('?', parts.location);
  }
  return parts;
}

std::string redacted_query(std::string_view query) {
  std::string kept;
  bool hides = false;
  std::istringstream parameters{std::string(query)};
  for (std::string parameter; std::getline(parameters, parameter, '&');) {
    if (std::ranges::count(kHarmlessParameters, parameter.substr(0, parameter.find('='))) > 0) {
      kept += '&' + parameter;
    } else {
      hides = true;
    }
  }
  if (hides) kept += fmt::format("&{}", kHidden);
  if (!kept.empty()) kept.front() = '?';
  return kept;
}

}  // namespace

bool is_remote(std::string_view place) {
  return has_scheme(place, "https://") || has_scheme(place, "http://") ||
         has_scheme(place, "hf://");
}

std::string redacted(std::string_view place) {
  if (place.find("://") == kNowhere) return std::string(place);
  const auto parts = parts_of(place);
  auto shown = fmt::format("{}{}{}{}", parts.scheme,
                           parts.userinfo.empty() ? "" : fmt::format("{}@", kHidden),
                           parts.location, redacted_query(parts.query));
  // The fragment of a redacted address is the pin that `Remote::list` gave it.
  if (lacks_credentials(place) && is_hash(parts.fragment, 16)) {
    shown += fmt::format("#{}", parts.fragment);
  }
  return shown;
}

std::string with_urls_redacted(std::string text) {
  // From the right, since a URL may lie in the query of another.
  for (size_t at = text.size(); at > 0 && (at = text.rfind(":/", at - 1)) != kNowhere;) {
    const size_t begin = text.substr(0, at).find_last_not_of("hftpsHFTPS") + 1;
    const size_t word_end = std::min(text.find_first_of(" \t\n", at), text.size());
    const size_t end = text.find_last_not_of(":;,.'\"`)]}", word_end - 1) + 1;
    auto url = text.substr(begin, end - begin);
    // One that was taken for a path has lost a slash.
    if (text[at + 2] != '/') url.insert(at - begin + 1, "/");
    if (const auto shown = redacted(url); shown != url) text.replace(begin, end - begin, shown);
  }
  return text;
}

bool lacks_credentials(std::string_view address) {
  if (!is_remote(address)) return false;
  const auto parts = parts_of(address);
  return parts.userinfo.starts_with(kHidden) || parts.query.ends_with(kHidden);
}

void refuse_without_credentials(const std::string& address) {
  throw InputError({
      .place = redacted(address),
      .cause = "this is not in the cache, and the address was saved without its credentials",
      .fix = "give the whole URL again, as in data.train=URL",
  });
}

std::string bare_url(std::string_view url) {
  const auto parts = parts_of(url);
  return fmt::format("{}{}", parts.scheme, parts.location);
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  constexpr std::string_view kUnreserved =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
  std::string encoded;
  for (const char letter : text) {
    if (kUnreserved.find(letter) != kNowhere || kept.find(letter) != kNowhere) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

bool is_hash(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == kNowhere;
}

}  // namespace ingot::hub
