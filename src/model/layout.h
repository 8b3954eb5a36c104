#pragma once

#include <vector>

#include "model/shape.h"
#include "parallel/mesh.h"

// Which meshes a model's shapes can take.
namespace ingot::model {

/// Of all ways to arrange that many ranks, by tensor, then expert, then shard.
std::vector<parallel::Mesh> possible_meshes(const Shape& shape, int64_t ranks);

/// An InputError, with the sizes that would do, unless the mesh is one of those.
void check_layout(const Shape& shape, const parallel::Mesh& mesh);

}  // namespace ingot::model
