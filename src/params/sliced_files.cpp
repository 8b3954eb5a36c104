#include "params/sliced_files.h"

#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

namespace ingot::params {
namespace {

constexpr char kPartMark = '@';

/// Where a stored tensor lies in its whole.
Slice place_of(const std::string& stored_name, const StoredTensor& entry) {
  const size_t mark = stored_name.rfind(kPartMark);
  if (mark == std::string::npos) return {stored_name, entry.shape, 0};
  Slice slice{stored_name.substr(0, mark), {}, -1};
  std::istringstream numbers(stored_name.substr(mark + 1));
  for (char next = 'x'; next == 'x' && numbers >> slice.shape.emplace_back() >> next;) {
  }
  numbers >> slice.first;
  if (char next = 0; numbers >> next >> slice.selection.period >> next) {
    slice.selection.ranges.clear();
    for (Range range; numbers >> range.first >> next >> range.size; numbers >> next) {
      slice.selection.ranges.push_back(range);
    }
  }
  return slice;
}

/// Whether it names elements that its tensor has.
bool lies_within(const Slice& place, int64_t count) {
  const Selection& selection = place.selection;
  int64_t end = 0;
  for (const Range range : selection.ranges) {
    if (range.first < end || range.size <= 0 || range.size > selection.period - range.first)
      return false;
    end = range.end();
  }
  return end > 0 && place.first >= 0 &&
         count <= selection.count_before(c10::multiply_integers(place.shape)) - place.first;
}

std::string name_of(const Slice& place) {
  auto name =
      fmt::format("{}{}{}+{}", place.name, kPartMark, fmt::join(place.shape, "x"), place.first);
  if (place.selection.period == 1) return name;
  std::vector<std::string> ranges;
  ranges.reserve(place.selection.ranges.size());
  for (const Range range : place.selection.ranges)
    ranges.push_back(fmt::format("{}+{}", range.first, range.size));
  return fmt::format("{}%{}:{}", name, place.selection.period, fmt::join(ranges, ","));
}

std::string part_name(const Slice& slice) {
  const Range span = slice.selection.span_of(slice.numbers());
  return name_of(span.size == slice.values.numel() ? Slice{slice.name, slice.shape, span.first}
                                                   : slice);
}

/// Whether two selections have one of these indices in common.
bool meet_within(const Selection& one, const Selection& other, Range indices) {
  const auto [shorter, longer] = std::minmax(one.period, other.period);
  // The rest repeats it.
  if (longer % shorter == 0) indices.size = std::min(indices.size, longer);
  bool meet = false;
  one.for_each_run(one.numbers_in(indices), [&](int64_t /*number*/, Range run) {
    meet = meet || other.numbers_in(run).size > 0;
  });
  return meet;
}

/// Whether the parts have each of `size` elements once.
template <class Part>
bool make_whole(const std::vector<Part>& parts, int64_t size) {
  std::vector<std::pair<Range, const Selection*>> spans;
  for (const Part& part : parts) {
    size -= part.numbers.size;
    if (part.numbers.size > 0)
      spans.emplace_back(part.selection.span_of(part.numbers), &part.selection);
  }
  std::ranges::sort(spans, {}, [](const auto& each) { return each.first.first; });
  for (auto one = spans.begin(); one != spans.end(); ++one) {
    for (auto other = one + 1; other != spans.end() && other->first.first < one->first.end();
         ++other) {
      if (meet_within(*one->second, *other->second, one->first.within(other->first))) return false;
    }
  }
  return size == 0;
}

}  // namespace

NamedTensors stored_form(const std::vector<Slice>& slices) {
  NamedTensors stored;
  for (const Slice& slice : slices) {
    if (slice.values.numel() == c10::multiply_integers(slice.shape)) {
      stored.emplace_back(slice.name, slice.values.view(slice.shape));
    } else if (slice.values.numel() > 0) {
      stored.emplace_back(part_name(slice), slice.values);
    }
  }
  return stored;
}

SlicedFiles::SlicedFiles(const std::vector<fs::path>& paths) {
  const auto refuse = [](const SafetensorsFile& file, const std::string& name) {
    refuse_damaged(file.path(), fmt::format("the parts of tensor {} do not make a whole", name));
  };
  for (const auto& path : paths) {
    const auto& file = *files_.emplace_back(std::make_unique<SafetensorsFile>(path));
    for (const auto& [stored_name, entry] : file.entries()) {
      const Slice place = place_of(stored_name, entry);
      const int64_t count = c10::multiply_integers(entry.shape);
      const auto& shape = shapes_.try_emplace(place.name, place.shape).first->second;
      const bool is_well_named = stored_name == place.name || stored_name == name_of(place);
      if (!is_well_named || shape != place.shape || !lies_within(place, count))
        refuse(file, place.name);
      parts_[place.name].push_back({&file, stored_name, place.selection, {place.first, count}});
    }
  }
  for (const auto& [name, parts] : parts_) {
    if (!make_whole(parts, c10::multiply_integers(shapes_[name])))
      refuse(*parts.front().file, name);
  }
}

bool SlicedFiles::has(const std::string& name, const std::vector<int64_t>& shape) const {
  return shapes_.contains(name) && shapes_.at(name) == shape;
}

void SlicedFiles::read(const Slice& slice) const {
  if (!has(slice.name, slice.shape)) {
    refuse_damaged(files_.front()->path(),
                   fmt::format("there is no tensor {} of shape {}", slice.name, slice.shape));
  }
  // Parts of the same selection need no sorting out, and are all there is under an unchanged mesh.
  const auto& parts = parts_.at(slice.name);
  int64_t lacking = slice.values.numel();
  for (const Part& part : parts) {
    const Range common = part.numbers.within(slice.numbers());
    if (part.selection != slice.selection || common.size == 0) continue;
    part.read(common.first, slice.values.narrow(0, common.first - slice.first, common.size));
    lacking -= common.size;
  }
  if (lacking == 0) return;
  slice.fill([&](int64_t start, const at::Tensor& window) {
    for (const Part& part : parts) {
      const Range numbers = part.selection.numbers_in({start, window.numel()}).within(part.numbers);
      const Slice stored{.first = numbers.first,
                         .values = window.new_empty({numbers.size}),
                         .selection = part.selection};
      part.read(numbers.first, stored.values);
      stored.copy_to(window, start);
    }
  });
}

}  // namespace ingot::params
