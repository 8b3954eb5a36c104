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
  return slice;
}

}  // namespace

NamedTensors stored_form(const std::vector<Slice>& slices) {
  NamedTensors stored;
  for (const auto& [name, shape, first, values] : slices) {
    if (values.numel() == c10::multiply_integers(shape)) {
      stored.emplace_back(name, values.view(shape));
    } else if (values.numel() > 0) {
      stored.emplace_back(fmt::format("{}{}{}+{}", name, kPartMark, fmt::join(shape, "x"), first),
                          values);
    }
  }
  return stored;
}

SlicedFiles::SlicedFiles(const std::vector<fs::path>& paths) {
  for (const auto& path : paths) {
    const auto& file = *files_.emplace_back(std::make_unique<SafetensorsFile>(path));
    for (const auto& [stored_name, entry] : file.entries()) {
      const Slice place = place_of(stored_name, entry);
      shapes_[place.name] = place.shape;
      parts_[place.name][place.first] = {&file, stored_name, c10::multiply_integers(entry.shape)};
    }
  }
  for (const auto& [name, parts] : parts_) {
    int64_t end = 0;
    for (const auto& [first, part] : parts) end = first == end ? end + part.size : -1;
    if (end != c10::multiply_integers(shapes_[name])) {
      refuse_damaged(parts.begin()->second.file->path(),
                     fmt::format("the parts of tensor {} do not make a whole", name));
    }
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
  for (const auto& [first, part] : parts_.at(slice.name)) {
    const int64_t begin = std::max(first, slice.first);
    const int64_t end = std::min(first + part.size, slice.first + slice.values.numel());
    if (begin >= end) continue;
    part.file->read(part.stored_name, begin - first,
                    slice.values.narrow(0, begin - slice.first, end - begin));
  }
}

}  // namespace ingot::params
