#pragma once

#include "parallel/mesh.h"
#include "params/selection.h"
#include "params/spec.h"

// What a rank has of a model under tensor and expert parallelism, before any of it is sharded.
namespace ingot::params {

/// What member `part` of `parts` has of a section: whole blocks as `fair_cuts` has them, and at
/// least one.
Range part_of(Section section, int64_t part, int64_t parts);

/// The elements that the member has of a tensor.
Selection selection_of(const ParameterSpec& spec, int64_t part, int64_t parts);
/// Of those, in their own numbering, the ones that no lower member has.
Selection first_copies_of(const ParameterSpec& spec, int64_t part, int64_t parts);
/// Whether some element lies with several members, so that each has a share of its gradient.
bool has_copies(const ParameterSpec& spec, int64_t parts);

/// The mesh as a tensor of this kind sees it. Only experts differ among an expert group, and
/// statistics are never sharded.
parallel::Mesh mesh_for(Kind kind, parallel::Mesh mesh);
/// The member of an expert group that has the tensor; 0 if it is no expert's.
int64_t member_with(const ParameterSpec& spec, const parallel::Mesh& mesh);

/// The unit with the shapes that a member of a tensor group and of an expert group has. Other
/// members' experts have no rows.
UnitSpec local_unit(UnitSpec unit, const parallel::Mesh& mesh, int64_t part, int64_t member);

}  // namespace ingot::params
