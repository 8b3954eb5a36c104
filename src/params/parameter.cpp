#include "params/parameter.h"

#include <ATen/ops/cat.h>
#include <c10/util/accumulate.h>

#include "params/split.h"

namespace ingot::params {

Range Parameter::place() const { return {offset, c10::multiply_integers(part_shape)}; }

int64_t Parameter::first_index() const {
  return first + (part.period == spec.size() && part.ranges.size() == 1 ? part.ranges[0].first : 0);
}

Slice Parameter::slice(std::string name, const at::Tensor& values) const {
  return {std::move(name), spec.shape, first, values, part};
}

std::vector<Slice> Parameter::counted_slices(const std::string& name,
                                             const at::Tensor& values) const {
  std::vector<Slice> slices;
  slices.reserve(counted.size());
  for (const Range range : counted) {
    slices.push_back(
        {name, spec.shape, first + range.first, values.narrow(0, range.first, range.size), part});
  }
  return slices;
}

at::Tensor Parameter::counted_part(const at::Tensor& values) const {
  if (counted.empty()) return values.narrow(0, 0, 0);
  std::vector<at::Tensor> runs;
  runs.reserve(counted.size());
  for (const Range range : counted) runs.push_back(values.narrow(0, range.first, range.size));
  return runs.size() == 1 ? runs.front() : at::cat(runs);
}

bool Parameter::is_kept_by(int64_t rank) const {
  return mesh.place(rank).member == member_with(spec, mesh);
}

std::vector<Keeper> Parameter::keepers() const {
  std::vector<Keeper> all;
  for (int64_t rank = 0; rank < mesh.ranks(); ++rank) {
    if (!is_kept_by(rank)) continue;
    const parallel::Place place = mesh.place(rank);
    const parallel::Cuts& ends = cuts[place.part];
    all.push_back({rank,
                   selection_of(spec, place.part, mesh.tensor),
                   {ends[place.piece], ends[place.piece + 1] - ends[place.piece]}});
  }
  return all;
}

bool Parameter::supplies(int64_t rank, int64_t root) const {
  const parallel::Place place = mesh.place(rank);
  const parallel::Place near = mesh.place(root);
  return is_kept_by(rank) && place.replica == near.replica &&
         (!spec.split.sections.empty() || place.part == near.part);
}

}  // namespace ingot::params
