#include "data/walk.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>

#include "data/paths.h"
#include "data/threads.h"

namespace ingot::data {
namespace {

constexpr size_t kOpenParts = 4;
constexpr int64_t kWindowsAhead = 8;

class Walker {
 public:
  Walker(const SourceReader& source, const Walk& walk, std::stop_token stop)
      : source_(&source), span_(walk.span), order_(walk.order), stop_(std::move(stop)) {
    const auto files = source.files_in(span_);
    for (const auto& file : files) {
      const bool divides = order_ && !file.is_remote() && !names_compressed(file.name());
      const int64_t parts = divides ? file.size() / source.context().config.window_bytes : 1;
      first_parts_.push_back(first_parts_.back() + std::max<int64_t>(parts, 1));
    }
    if (order_ && std::ranges::none_of(files, &InputFile::is_remote)) most_open_ = kOpenParts;
    if (!walk.from.empty()) next_part_ = walk.from.front();
    for (size_t at = 1; at + 1 < walk.from.size(); at += 2) {
      if (walk.from[at] < parts()) open_.push_back({walk.from[at], walk.from[at + 1]});
    }
  }

  /// The next part to open, then for each open part its number and the windows it has given.
  Cursor cursor() const {
    Cursor cursor{next_part_};
    for (const auto& part : open_) cursor.insert(cursor.end(), {part.number, part.done});
    return cursor;
  }

  std::optional<Window> next() {
    while (true) {
      if (stop_.stop_requested()) throw Interrupted();
      while (open_.size() < most_open_ && next_part_ < parts()) open_.push_back({next_part_++});
      if (open_.empty()) return std::nullopt;
      OpenPart part = std::move(open_.front());
      open_.pop_front();
      if (auto window = read(part)) {
        ++part.done;
        open_.push_back(std::move(part));
        return window;
      }
    }
  }

 private:
  struct OpenPart {
    int64_t number;  // in the order of this pass
    int64_t done = 0;
    std::unique_ptr<SourceReader::File> file;
  };

  /// Part `index` of the `count` into which a file is cut.
  struct Part {
    int64_t file;
    int64_t index;
    int64_t count;
  };

  int64_t parts() const { return first_parts_.back(); }

  Part part_at(int64_t number) const {
    const auto part = static_cast<int64_t>(order_ ? permuted(*order_, number, parts()) : number);
    const auto after = std::ranges::upper_bound(first_parts_, part);
    return {span_.begin.file + (after - first_parts_.begin() - 1), part - after[-1],
            after[0] - after[-1]};
  }

  /// The window that a part gives after `done` others, in a file of `windows`.
  std::optional<int64_t> window_of(const Part& part, int64_t done,
                                   std::optional<int64_t> windows) const {
    const int64_t first = part.file == span_.begin.file ? span_.begin.window : 0;
    int64_t end = windows.value_or(std::numeric_limits<int64_t>::max());
    if (part.file == span_.end.file) end = std::min(end, span_.end.window + 1);
    if (!windows) {
      return part.index == 0 && first + done < end ? std::optional(first + done) : std::nullopt;
    }
    const int64_t low = (end - first) * part.index / part.count;
    const int64_t size = (end - first) * (part.index + 1) / part.count - low;
    if (done >= size) return std::nullopt;
    return first + low + (order_ ? permuted(order_->fork(part.file), done, size) : done);
  }

  std::optional<Window> read(OpenPart& open) {
    const Part part = part_at(open.number);
    if (!open.file) {
      const auto known = windows_.find(part.file);
      if (known != windows_.end() && !window_of(part, open.done, known->second))
        return std::nullopt;
      open.file = std::make_unique<SourceReader::File>(*source_, part.file, stop_);
      if (part.count > 1) windows_[part.file] = open.file->windows();
      if (next_part_ < parts()) download_ = source_->open_ahead(part_at(next_part_).file);
    }
    for (int64_t ahead = 1; ahead <= kWindowsAhead; ++ahead) {
      if (const auto later = window_of(part, open.done + ahead, open.file->windows()))
        open.file->expect(*later);
    }
    const auto window = window_of(part, open.done, open.file->windows());
    return window ? open.file->read(*window, span_) : std::nullopt;
  }

  const SourceReader* source_;
  Span span_;
  std::optional<Random> order_;
  std::stop_token stop_;
  std::vector<int64_t> first_parts_{0};  // of each file, then the total
  size_t most_open_ = 1;
  int64_t next_part_ = 0;
  std::deque<OpenPart> open_;
  std::map<int64_t, std::optional<int64_t>> windows_;  // by file; spares opening an empty part
  std::shared_ptr<void> download_;
};

}  // namespace

void for_each_window(const SourceReader& source, const Walk& walk, const WindowVisitor& visit,
                     const std::stop_token& stop) {
  if (walk.span.empty()) return;
  Walker walker(source, walk, stop);
  while (true) {
    const Cursor cursor = walker.cursor();
    auto window = walker.next();
    if (!window || !visit(std::move(*window), cursor)) return;
  }
}

}  // namespace ingot::data
