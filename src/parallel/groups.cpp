#include "parallel/groups.h"

#include <map>

namespace ingot::parallel {

Groups make_groups(const Mesh& mesh, int rank,
                   const std::function<std::shared_ptr<Group>(const std::vector<int>&)>& make) {
  std::map<std::vector<int>, std::shared_ptr<Group>> made;
  // The ranks for which `key` gives the same as for this one.
  const auto alike = [&](const auto& key) {
    std::vector<int> ranks;
    for (int other = 0; other < mesh.ranks(); ++other) {
      if (key(other) == key(rank)) ranks.push_back(other);
    }
    std::shared_ptr<Group>& group = made[ranks];
    if (!group) group = make(ranks);
    return group;
  };
  const auto along = [&](const Mesh& seen, int64_t Place::* axis) {
    return alike([&](int other) {
      Place place = seen.place(other);
      place.*axis = 0;
      return place;
    });
  };
  const Mesh dense{mesh.replicate, mesh.shard, mesh.tensor};
  return {
      .mesh = mesh,
      .all = alike([](int /*other*/) { return 0; }),
      .data = alike([&](int other) { return other % mesh.tensor; }),
      .tensor = along(mesh, &Place::part),
      .expert = along(mesh, &Place::member),
      .dense = {along(dense, &Place::piece), along(dense, &Place::replica)},
      .of_experts = {along(mesh, &Place::piece), along(mesh, &Place::replica)},
  };
}

}  // namespace ingot::parallel
