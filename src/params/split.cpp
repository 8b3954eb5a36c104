#include "params/split.h"

#include <algorithm>

namespace ingot::params {
namespace {

/// The elements of one index of the axis that is cut.
int64_t stride_of(const ParameterSpec& spec) {
  return std::accumulate(spec.shape.begin() + spec.split.axis + 1, spec.shape.end(), int64_t{1},
                         std::multiplies());
}

/// Adds `size` elements to the period, and selects `chosen` of them.
void append_section(Selection& selection, int64_t size, Range chosen) {
  chosen.first += selection.period;
  selection.period += size;
  if (chosen.size == 0) return;
  if (!selection.ranges.empty() && selection.ranges.back().end() == chosen.first) {
    selection.ranges.back().size += chosen.size;
  } else {
    selection.ranges.push_back(chosen);
  }
}

}  // namespace

Range part_of(Section section, int64_t part, int64_t parts) {
  const int64_t first = part * section.blocks / parts;
  const int64_t end = std::max(first + 1, (part + 1) * section.blocks / parts);
  const int64_t block = section.size / section.blocks;
  return {first * block, (end - first) * block};
}

Selection selection_of(const ParameterSpec& spec, int64_t part, int64_t parts) {
  if (spec.split.sections.empty() || parts == 1) return {};
  const int64_t stride = stride_of(spec);
  Selection selection{0, {}};
  for (const Section section : spec.split.sections) {
    const Range own = part_of(section, part, parts);
    append_section(selection, section.size * stride, {own.first * stride, own.size * stride});
  }
  return selection;
}

Selection first_copies_of(const ParameterSpec& spec, int64_t part, int64_t parts) {
  if (part == 0) return {};
  if (spec.split.sections.empty()) return {1, {}};
  Selection selection{0, {}};
  for (const Section section : spec.split.sections) {
    const Range own = part_of(section, part, parts);
    const int64_t size = own.size * stride_of(spec);
    const bool is_first = own.first != part_of(section, part - 1, parts).first;
    append_section(selection, size, {0, is_first ? size : 0});
  }
  return selection;
}

bool has_copies(const ParameterSpec& spec, int64_t parts) {
  const auto& sections = spec.split.sections;
  return parts > 1 &&
         (sections.empty() || std::ranges::min(sections, {}, &Section::blocks).blocks < parts);
}

parallel::Mesh mesh_for(Kind kind, parallel::Mesh mesh) {
  if (kind == Kind::kStatistic) return {.replicate = mesh.data_ranks(), .tensor = mesh.tensor};
  if (kind == Kind::kDense) mesh.expert = 1;
  return mesh;
}

int64_t member_with(const ParameterSpec& spec, const parallel::Mesh& mesh) {
  return spec.kind == Kind::kExpert ? spec.expert.index * mesh.expert / spec.expert.count : 0;
}

UnitSpec local_unit(UnitSpec unit, const parallel::Mesh& mesh, int64_t part, int64_t member) {
  for (ParameterSpec& spec : unit) {
    const auto& [axis, sections] = spec.split;
    if (!sections.empty()) spec.shape[axis] = 0;
    for (const Section section : sections)
      spec.shape[axis] += part_of(section, part, mesh.tensor).size;
    if (spec.kind == Kind::kExpert && member_with(spec, mesh) != member) spec.shape[0] = 0;
  }
  return unit;
}

}  // namespace ingot::params
