#include "hub/environment.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/unicode.h"

namespace ingot::hub {
namespace {

std::string trimmed(std::string text) {
  constexpr const char* kBlanks = " \t\r\n";
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return text.erase(0, text.find_first_not_of(kBlanks));
}

/// With a leading ~ replaced, as the Python clients do.
fs::path path_variable(const char* name) {
  auto path = variable(name);
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, variable("HOME"));
  return path;
}

fs::path hub_home() {
  const auto home = path_variable("HF_HOME");
  return home.empty() ? user_cache_folder() / "huggingface" : home;
}

fs::path token_file() {
  const auto path = path_variable("HF_TOKEN_PATH");
  return path.empty() ? hub_home() / "token" : path;
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : trimmed(value);
}

fs::path user_cache_folder() {
  if (auto folder = variable("XDG_CACHE_HOME"); !folder.empty()) return folder;
  if (const fs::path home = variable("HOME"); !home.empty()) return home / ".cache";
  return fs::temp_directory_path() / fmt::format("cache-{}", ::getuid());
}

fs::path hub_cache_folder() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = path_variable(name); !folder.empty()) return absolute_path(folder);
  }
  return absolute_path(hub_home() / "hub");
}

std::string hub_endpoint() {
  auto endpoint = variable("HF_ENDPOINT");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

std::string hub_token() {
  std::string place = "HF_TOKEN";
  auto token = variable("HF_TOKEN");
  if (token.empty()) {
    place = token_file();
    if (::access(place.c_str(), R_OK) == 0) token = trimmed(read_text_file(place));
  }
  // A line break would start another header.
  if (std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    return token;
  }
  throw InputError({
      .place = place,
      .cause = "the token holds a blank, a line break or a character that is not ASCII",
      .fix = "copy it again from the hub's settings page",
  });
}

double stall_seconds() {
  const double chosen = std::atof(variable("HF_HUB_DOWNLOAD_TIMEOUT").c_str());
  return chosen > 0 ? chosen : 30;
}

bool is_offline() {
  const auto value = variable("HF_HUB_OFFLINE");
  return std::ranges::any_of(std::array{"1", "true", "yes", "on"}, [&](const char* word) {
    return ::strcasecmp(value.c_str(), word) == 0;
  });
}

}  // namespace ingot::hub
