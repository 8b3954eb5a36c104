#include "data/survey.h"

#include <algorithm>
#include <cmath>

#include "data/walk.h"

namespace ingot::data {
namespace {

/// The most content that is tokenized before the first step. Counting content, and not stored
/// bytes, treats the same documents alike in any format.
constexpr int64_t kMostBytesAtOnce = 32'000'000;
/// Files larger than this in all are streamed without a look.
constexpr int64_t kMostStoredAtOnce = 4 * kMostBytesAtOnce;

}  // namespace

Survey survey(const SourceReader& source) {
  const DataConfig& config = source.context().config;
  const bool may_be_small = !config.stream && source.stored_bytes() <= kMostStoredAtOnce;
  const int64_t enough = may_be_small ? kMostBytesAtOnce : config.window_bytes;
  const bool reads_all = config.max_documents || config.stream == false;

  Survey found{.span = source.all()};
  int64_t bytes = 0;
  int64_t stored = 1;
  int64_t documents = 0;
  bool saw_end = true;
  for_each_window(source, {.span = source.all()}, [&](const Window& window, const Cursor& /*at*/) {
    // The windows under the rest of a long row are empty, and belong to the sample.
    saw_end = reads_all || bytes <= enough || window.items.empty();
    if (!saw_end) return false;
    stored = std::max(stored, window.stored_end);
    bytes += window.bytes;
    for (const auto& item : window.items) {
      found.size += item.size;
      if (item.closes && (item.size > 0 || !item.opens) && ++documents == config.max_documents) {
        found.span.end = item.mark;
        ++found.span.end.item;
        return false;
      }
    }
    return true;
  });
  if (!saw_end) {
    found.size = std::llround(static_cast<double>(source.stored_bytes()) /
                              static_cast<double>(stored) * static_cast<double>(found.size));
  }
  found.streams = config.stream.value_or(!saw_end || bytes > kMostBytesAtOnce);
  return found;
}

}  // namespace ingot::data
