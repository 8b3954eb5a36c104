#include "parallel/mesh.h"

#include <algorithm>

#include "base/units.h"

namespace ingot::parallel {

Place Mesh::place(int64_t rank) const {
  const int64_t data = rank / tensor;
  return {data / expert / pieces(), data / expert % pieces(), data % expert, rank % tensor};
}

Cuts fair_cuts(int64_t size, int64_t pieces) {
  Cuts cuts;
  for (int64_t index = 0; index <= pieces; ++index) cuts.push_back(index * size / pieces);
  return cuts;
}

Cuts even_cuts(int64_t size, int64_t pieces) {
  constexpr int64_t kGrain = 16;
  const int64_t piece = round_up(ceil_div(size, pieces), kGrain);
  Cuts cuts;
  for (int64_t index = 0; index <= pieces; ++index) cuts.push_back(std::min(index * piece, size));
  return cuts;
}

Cuts cuts_within(const Cuts& cuts, int64_t first, int64_t size) {
  Cuts within;
  for (const int64_t cut : cuts) within.push_back(std::clamp<int64_t>(cut - first, 0, size));
  return within;
}

}  // namespace ingot::parallel
