#include "data/paths.h"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>

#include "base/error.h"
#include "data/documents.h"

namespace ingot::data {
namespace {

bool describes_data(const fs::path& file) {
  const auto stem = lower_case(file.stem().string());
  return is_plain_text(file) && (stem == "readme" || stem == "license" || stem == "licence");
}

bool is_run(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / kRunMarker, ignored);
}

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  if (is_run(folder)) return files;
  try {
    fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink);
    for (; entry != fs::end(entry); ++entry) {
      if (entry->path().filename().string().starts_with('.') || is_run(entry->path())) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() || !entry->exists()) {  // a broken link is reported later
        files.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError({
        .place = folder.string(),
        .cause = fmt::format("not all of this folder can be listed ({})", error.code().message()),
        .fix = "check its permissions and links, or name the files with a glob",
    });
  }
  if (!std::ranges::all_of(files, is_plain_text)) std::erase_if(files, describes_data);
  return files;
}

/// Leading folders that exist are taken literally, whatever characters their names have.
std::string glob_pattern(const fs::path& path) {
  fs::path literal;
  fs::path pattern;
  for (const auto& part : path) {
    literal /= part;
    std::error_code ignored;
    const bool exists = fs::exists(literal, ignored);
    std::string escaped;
    for (const char letter : part.string()) {
      if (exists && std::string_view("*?[\\").find(letter) != std::string_view::npos) {
        escaped += '\\';
      }
      escaped += letter;
    }
    if (!exists && part == "**") {
      throw InputError({
          .place = path.string(),
          .cause = "** is not supported in a glob",
          .fix = "name a folder to read all below it, or write one * for each level",
      });
    }
    pattern /= escaped;
  }
  return pattern.string();
}

std::vector<fs::path> matches_of(const fs::path& pattern) {
  glob_t found{};
  std::vector<fs::path> matches;
  if (::glob(glob_pattern(pattern).c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    matches.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return matches;
}

}  // namespace

std::vector<fs::path> expand_paths(const fs::path& path) {
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  const bool is_glob = !exists && path.string().find_first_of("*?[") != std::string::npos;
  if (!exists && !is_glob) {
    const MappedFile explains_why(path);
  }

  std::vector<fs::path> files;
  for (const auto& match : is_glob ? matches_of(path) : std::vector{path}) {
    const auto found = fs::is_directory(match, ignored) ? files_below(match) : std::vector{match};
    files.insert(files.end(), found.begin(), found.end());
  }
  if (files.empty()) {
    throw InputError({
        .place = path.string(),
        .cause = is_glob ? "no file matches this glob" : "this folder holds no files",
        .fix = "check the path; in a run file it is relative to that file",
    });
  }
  std::ranges::sort(files, {}, [](const fs::path& file) -> auto& { return file.native(); });
  return files;
}

std::string name_files(const std::vector<fs::path>& files) {
  if (files.size() < 2) return files.empty() ? "" : files.front().string();
  return fmt::format("{} and {} more file{}", files.front().string(), files.size() - 1,
                     files.size() > 2 ? "s" : "");
}

std::string lower_case(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return name;
}

}  // namespace ingot::data
