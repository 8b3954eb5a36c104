#include "report/write_report.h"

#include <algorithm>
#include <deque>
#include <system_error>

#include "base/error.h"
#include "data/paths.h"
#include "report/page.h"

namespace ingot::report {
namespace {

bool is_run(const RunFiles& run) { return fs::exists(run.metrics()) || fs::exists(run.config()); }

/// A shell's `runs/*` may name a run twice, or take in the page that compares them, or the files
/// of their sweep.
std::vector<RunFiles> distinct_runs(const std::vector<fs::path>& paths) {
  std::vector<RunFiles> runs;
  for (const auto& path : paths) {
    const RunFiles run{path};
    if (!is_run(run)) {
      const bool is_in_sweep = fs::exists(path.parent_path() / data::kSweepMarker);
      if (fs::is_regular_file(path) && (is_in_sweep || is_page(MappedFile(path).bytes()))) continue;
      throw InputError({
          .place = path.string(),
          .cause = fs::exists(path) ? "this is not a run: it holds no metrics.jsonl or config.yaml"
                                    : "no such folder",
          .fix = "name the `out` folder of a run; for all the runs in a folder, FOLDER/*",
      });
    }
    const auto is_same = [&](const RunFiles& other) { return fs::equivalent(other.folder, path); };
    if (std::ranges::none_of(runs, is_same)) runs.push_back(run);
  }
  if (runs.empty()) {
    throw InputError({.place = "ingot report",
                      .cause = "no run was named",
                      .fix = "name the `out` folder of one or more runs"});
  }
  return runs;
}

void require_replaceable(const fs::path& page) {
  if (!fs::exists(page)) return;
  if (fs::is_regular_file(page) && (fs::is_empty(page) || is_page(MappedFile(page).bytes())))
    return;
  throw InputError({.place = page.string(),
                    .cause = "this exists and is not a report",
                    .fix = "remove it, or name another file with --out"});
}

fs::path write_checked(const std::vector<fs::path>& paths, const std::optional<fs::path>& out) {
  const auto runs = distinct_runs(paths);
  fs::path page = out.value_or(runs.size() == 1 ? runs[0].folder : "");
  if (!page.has_filename() || fs::is_directory(page)) page = RunFiles{page}.page();
  require_replaceable(page);

  std::deque<History> histories;
  std::vector<const History*> shown;
  for (const auto& run : runs) {
    histories.emplace_back(run).update();
    shown.push_back(&histories.back());
  }
  if (page.has_parent_path()) fs::create_directories(page.parent_path());
  write_file_atomically(page, render_page(shown, /*live=*/false));
  return page;
}

}  // namespace

fs::path write_report(const std::vector<fs::path>& runs, const std::optional<fs::path>& out) {
  try {
    return write_checked(runs, out);
  } catch (const std::system_error& error) {
    throw InputError(
        {.place = "ingot report",
         .cause = error.what(),
         .fix = "name runs that you may read, and with --out a file that you may write"});
  }
}

}  // namespace ingot::report
