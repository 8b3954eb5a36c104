#include "params/sliced_files.h"

#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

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

std::string part_name(const Slice& slice) {
  const auto whole = fmt::format("{}{}{}", slice.name, kPartMark, fmt::join(slice.shape, "x"));
  std::vector<Range> runs;
  slice.selection.for_each_run(slice.numbers(),
                               [&](int64_t /*number*/, Range run) { runs.push_back(run); });
  if (runs.size() == 1) return fmt::format("{}+{}", whole, runs.front().first);
  std::vector<std::string> ranges;
  ranges.reserve(slice.selection.ranges.size());
  for (const Range range : slice.selection.ranges)
    ranges.push_back(fmt::format("{}+{}", range.first, range.size));
  return fmt::format("{}+{}%{}:{}", whole, slice.first, slice.selection.period,
                     fmt::join(ranges, ","));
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
      if (shape != place.shape || !lies_within(place, count)) refuse(file, place.name);
      parts_[place.name].push_back({&file, stored_name, place.selection, {place.first, count}});
    }
  }
  for (const auto& [name, parts] : parts_) {
    int64_t count = 0;
    for (const Part& part : parts) count += part.numbers.size;
    if (count != c10::multiply_integers(shapes_[name])) refuse(*parts.front().file, name);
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
  for (const Part& part : parts_.at(slice.name)) {
    slice.for_each_run([&](Range wanted, const at::Tensor& values) {
      const Range numbers = part.selection.numbers_in(wanted).within(part.numbers);
      part.selection.for_each_run(numbers, [&](int64_t number, Range found) {
        part.file->read(part.stored_name, number - part.numbers.first,
                        values.narrow(0, found.first - wanted.first, found.size));
      });
    });
  }
}

}  // namespace ingot::params
