#include "data/paths.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/json.h"
#include "data/formats/records.h"

namespace ingot::data {
namespace {

using Names = std::vector<std::string>;

std::string suffix_of(std::string_view name) {
  return lower_case(std::string(name.substr(std::min(name.rfind('.'), name.size()))));
}

bool is_prose(const std::string& name) {
  return !names_token_file(name) && !names_shard(name) && names_plain_text(name);
}

bool describes_data(const std::string& name) {
  const auto stem = lower_case(fs::path(name).stem().string());
  return stem == "readme" || stem == "license" || stem == "licence" || names_side_file(name);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool holds_results(const fs::path& folder) {
  return is_there(folder / kRunMarker) || is_there(folder / kSweepMarker);
}

/// What a folder shows: nothing hidden, no runs, and nothing half-written.
std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder)) {
    const auto name = entry.path().filename().string();
    if (name.starts_with('.') || name.ends_with(StagedFolder::kSuffix)) continue;
    if (entry.is_directory() && holds_results(entry.path())) continue;
    entries.push_back(entry);
  }
  return entries;
}

/// The folder of one split, in what `DatasetDict.save_to_disk` wrote.
fs::path split_folder(const fs::path& folder, std::string_view wanted) {
  Names splits;
  for (const auto& split : read_json_object(folder / "dataset_dict.json").value("splits", Json())) {
    if (split.is_string()) splits.push_back(split);
  }
  if (splits.size() == 1) return folder / splits.front();
  if (std::ranges::count(splits, wanted) > 0) return folder / wanted;
  throw InputError({.place = folder.string(),
                    .cause = fmt::format("it holds the splits {}", fmt::join(splits, ", ")),
                    .fix = "name the folder of one of them"});
}

/// The files of what `Dataset.save_to_disk` wrote. Other Arrow files there are caches.
Names saved_dataset_files(const fs::path& folder) {
  Names files;
  if (!is_there(folder / "state.json") || !is_there(folder / "dataset_info.json")) return files;
  for (const auto& file : read_json_object(folder / "state.json").value("_data_files", Json())) {
    if (file.contains("filename") && file["filename"].is_string()) {
      files.push_back(folder / file["filename"].get<std::string>());
    }
  }
  return files;
}

void add_files_below(const fs::path& folder, std::string_view split, Names& files) {
  if (is_there(folder / "dataset_dict.json")) {
    return add_files_below(split_folder(folder, split), split, files);
  }
  Names listed = saved_dataset_files(folder);
  if (listed.empty()) listed = shards_in(folder);
  files.insert(files.end(), listed.begin(), listed.end());
  if (!listed.empty()) return;
  for (const auto& entry : entries_of(folder)) {
    if (entry.is_directory()) {
      add_files_below(entry.path(), split, files);
    } else if (entry.is_regular_file() || !entry.exists()) {  // a broken link is reported later
      files.push_back(entry.path());
    }
  }
}

Names files_below(const fs::path& folder, std::string_view split) {
  Names files;
  if (!holds_results(folder)) add_files_below(folder, split, files);
  if (!std::ranges::all_of(files, is_prose)) std::erase_if(files, describes_data);
  // Shards that were prepared into a folder of text are not part of that text.
  if (!std::ranges::all_of(files, names_shard)) std::erase_if(files, names_shard);
  return files;
}

/// A part that exists as it is spelled is taken literally, whatever characters it has.
void add_matches(const fs::path& base, std::span<const fs::path> parts,
                 std::vector<fs::path>& matches) {
  if (parts.empty()) return matches.push_back(base);
  const fs::path& part = parts.front();
  if (is_there(base / part)) return add_matches(base / part, parts.subspan(1), matches);
  if (!base.empty() && !is_folder(base)) return;
  const bool any_depth = part == "**";
  if (any_depth) add_matches(base, parts.subspan(1), matches);
  for (const auto& entry : entries_of(base)) {
    const auto name = entry.path().filename();
    if (any_depth ? entry.is_directory() : ::fnmatch(part.c_str(), name.c_str(), 0) == 0) {
      add_matches(base / name, parts.subspan(any_depth ? 0 : 1), matches);
    }
  }
}

Names files_at(const fs::path& path, std::string_view split) {
  const std::vector<fs::path> parts(path.begin(), path.end());
  std::vector<fs::path> matches;
  add_matches({}, parts, matches);
  Names files;
  for (const auto& match : matches) {
    const auto found = is_folder(match) ? files_below(match, split) : Names{match};
    files.insert(files.end(), found.begin(), found.end());
  }
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

/// The digits that open a text, without leading zeros, which are dropped from the text too.
std::string_view leading_number(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
  return text.substr(0, text.find_first_not_of("0123456789"));
}

}  // namespace

Names expand_paths(const fs::path& path, std::string_view split) {
  const bool is_glob = !is_there(path) && path.string().find_first_of("*?[") != std::string::npos;
  if (!is_there(path) && !is_glob) {
    const MappedFile explains_why(path);
  }
  try {
    if (auto files = files_at(path, split); !files.empty()) return files;
  } catch (const fs::filesystem_error& error) {
    throw InputError({
        .place = path.string(),
        .cause = fmt::format("not all of this folder can be listed ({})", error.code().message()),
        .fix = "check its permissions and links, or name the files with a glob",
    });
  }
  throw InputError({
      .place = path.string(),
      .cause = is_glob ? "no file matches this glob" : "this folder holds no files",
      .fix = "check the path; in a run file it is relative to that file",
  });
}

Names shards_in(const fs::path& folder) {
  Names shards;
  for (const auto& entry : entries_of(folder)) {
    if (names_shard(entry.path().native())) shards.push_back(entry.path());
  }
  return shards;
}

bool names_token_file(std::string_view name) {
  return suffix_of(name) == ".npy" || suffix_of(name) == ".bin";
}

bool names_shard(std::string_view name) { return suffix_of(name) == kShardSuffix; }

bool names_compressed(std::string_view name) {
  return suffix_of(name) == ".gz" || suffix_of(name) == ".zst";
}

bool naturally_before(std::string_view a, std::string_view b) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  while (!a.empty() && !b.empty()) {
    size_t same = 1;
    if (is_digit(a.front()) && is_digit(b.front())) {
      const auto x = leading_number(a);
      const auto y = leading_number(b);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
      same = x.size();
    } else if (a.front() != b.front()) {
      break;
    }
    a.remove_prefix(same);
    b.remove_prefix(same);
  }
  return a < b;
}

std::string lower_case(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return name;
}

}  // namespace ingot::data
