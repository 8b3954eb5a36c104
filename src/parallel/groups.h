#pragma once

#include "parallel/group.h"

namespace ingot::parallel {

/// The groups of a rank. `make` is given the ascending ranks of each, once for each such list.
Groups make_groups(const Mesh& mesh, int rank,
                   const std::function<std::shared_ptr<Group>(const std::vector<int>&)>& make);

}  // namespace ingot::parallel
