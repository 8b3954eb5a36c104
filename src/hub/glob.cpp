#include "hub/glob.h"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <vector>

namespace ingot::hub {
namespace {

constexpr std::array kDataSuffixes{".parquet", ".arrow", ".jsonl", ".ndjson", ".json",
                                   ".csv",     ".tsv",   ".txt",   ".npy",    ".bin"};
constexpr std::array kCompressionSuffixes{".gz", ".zst", ".zstd"};
constexpr std::array kMetadata{"README.md",         "README.txt",        "LICENSE.txt",
                               "config.json",       "dataset_info.json", "dataset_infos.json",
                               "dataset_dict.json", "state.json"};

/// The word of `words` that the text is, in any case, or "".
template <size_t kCount>
std::string one_of(const std::array<const char*, kCount>& words, const fs::path& text) {
  const auto found = std::ranges::find_if(
      words, [&](const char* word) { return ::strcasecmp(word, text.c_str()) == 0; });
  return found == words.end() ? "" : *found;
}

/// The folders of a glob before its first wildcard or its last name.
fs::path literal_folder(const fs::path& glob) {
  fs::path folder;
  for (const auto& part : glob.parent_path()) {
    if (part.native().find_first_of("*?[") != std::string::npos) break;
    folder /= part;
  }
  return folder;
}

}  // namespace

bool glob_matches(const fs::path& glob, const fs::path& path) {
  const std::vector<fs::path> names(path.begin(), path.end());
  // Whether the glob so far matches the first so many names.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const auto& part : glob) {
    const bool spans = part == "**";
    auto next = spans ? reached : std::vector<bool>(reached.size());
    for (size_t at = 0; at < names.size(); ++at) {
      const bool continues = spans ? next[at] : reached[at];
      if (continues && ::fnmatch(part.c_str(), names[at].c_str(), FNM_PERIOD) == 0) {
        next[at + 1] = true;
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

Repository::Files matching_files(Repository& repository, const std::string& glob) {
  // Without "./" and a slash at either end.
  const auto pattern = (fs::path("/") / glob / "").lexically_normal().parent_path().relative_path();
  auto folder = literal_folder(pattern);
  if (folder == pattern.parent_path()) {
    const auto& siblings = repository.files(folder, /*recursive=*/false);
    if (const auto named = siblings.find(pattern); named != siblings.end()) return {*named};
    folder = literal_folder(pattern / "*");
  }

  Repository::Files matches;
  const auto with_all_below = pattern / "**";
  for (const auto& file : repository.files(folder, /*recursive=*/true)) {
    const fs::path path = file.first;
    if (glob_matches(with_all_below, path) && one_of(kMetadata, path.filename()).empty()) {
      matches.insert(file);
    }
  }
  const auto is_other = [](const auto& file) { return data_suffix(file.first).empty(); };
  if (!std::ranges::all_of(matches, is_other)) std::erase_if(matches, is_other);
  return matches;
}

std::string data_suffix(const fs::path& path) {
  const bool is_compressed = !one_of(kCompressionSuffixes, path.extension()).empty();
  return one_of(kDataSuffixes, (is_compressed ? path.stem() : path).extension());
}

}  // namespace ingot::hub
