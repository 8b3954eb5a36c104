#include "data/fetch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/progress.h"
#include "base/units.h"

namespace ingot::data {

void download(const std::vector<InputFile>& files, int64_t cache_bytes) {
  if (const int64_t total = total_size(files); total > cache_bytes) {
    throw InputError({
        .key = "data.cache_gb",
        .cause = fmt::format("the run's files take {}, and the cache keeps only {}",
                             format_bytes(static_cast<double>(total)),
                             format_bytes(static_cast<double>(cache_bytes))),
        .fix = "raise it here and for the run, or name fewer files",
    });
  }
  Progress progress("file", std::ssize(files));
  int64_t done = 0;
  for (const auto& file : files) {
    file.fetch();
    progress.update(++done, "downloading");
  }
  if (const auto lost = std::ranges::find_if_not(files, &InputFile::is_here); lost != files.end()) {
    throw InputError({
        .place = hub::default_cache_folder().string(),
        .cause = fmt::format("the cache did not keep {}", lost->name()),
        .fix = "set INGOT_CACHE to a folder that you may write to, or raise data.cache_gb",
    });
  }
}

void tokenize_ahead(const Mixture& mixture, int64_t rows) {
  for (const auto& part : mixture.parts()) {
    if (!part.source->facts().streams) continue;
    const auto wanted = static_cast<int64_t>(std::ceil(part.share * static_cast<double>(rows)));
    count_rows(part, wanted, "tokenizing");
  }
}

}  // namespace ingot::data
