#include "model/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace ingot::model {
namespace {

/// Why a group of that size cannot share out the model; empty if it can.
std::string against_tensor_group(const Shape& shape, int64_t size) {
  if (shape.heads % size != 0)
    return fmt::format("{} ranks cannot split {} attention heads evenly", size, shape.heads);
  if (shape.kv_heads % size != 0 && size % shape.kv_heads != 0) {
    return fmt::format("neither of {} ranks and {} key/value heads divides the other", size,
                       shape.kv_heads);
  }
  int64_t narrowest = shape.vocab;
  for (const LayerShape& layer : shape.layers) {
    narrowest = std::min(narrowest, layer.sparse ? shape.experts.value().width : shape.mlp_width);
  }
  if (narrowest >= size) return "";
  return fmt::format("{} ranks cannot split {} of {}", size,
                     narrowest == shape.vocab ? "a vocabulary" : "an MLP with a width", narrowest);
}

std::string against_expert_group(const Shape& shape, int64_t size) {
  if (size == 1) return "";
  if (!shape.experts) return fmt::format("it is {}, but the model has no experts", size);
  if (shape.experts->count % size == 0) return "";
  return fmt::format("{} ranks cannot share out {} experts evenly", size, shape.experts->count);
}

/// Of a group that is cut from `ranks`. `sizes` are all that might suit the model.
void check_group(const Shape& shape, const char* key, int64_t size, int64_t ranks,
                 std::vector<int64_t> sizes, std::string (*against)(const Shape&, int64_t)) {
  const auto cause = against(shape, size);
  if (cause.empty()) return;
  std::erase_if(sizes, [&](int64_t other) { return !against(shape, other).empty(); });
  const auto rest =
      std::ranges::stable_partition(sizes, [&](int64_t other) { return ranks % other == 0; });
  auto fix = fmt::format("use one of {}, and give the other ranks to parallel.shard",
                         fmt::join(sizes.begin(), rest.begin(), ", "));
  if (!rest.empty())
    fix += fmt::format("; with another number of ranks, also {}", fmt::join(rest, ", "));
  throw InputError({.key = key, .cause = cause, .fix = sizes.size() == 1 ? "leave it at 1" : fix});
}

}  // namespace

std::vector<parallel::Mesh> possible_meshes(const Shape& shape, int64_t ranks) {
  std::vector<parallel::Mesh> meshes;
  for (const int64_t tensor : divisors(ranks)) {
    if (!against_tensor_group(shape, tensor).empty()) continue;
    for (const int64_t expert : divisors(ranks / tensor)) {
      if (!against_expert_group(shape, expert).empty()) continue;
      for (const int64_t shard : divisors(ranks / tensor)) {
        const parallel::Mesh mesh{ranks / tensor / shard, shard, tensor, expert};
        if (mesh.nests()) meshes.push_back(mesh);
      }
    }
  }
  return meshes;
}

void check_layout(const Shape& shape, const parallel::Mesh& mesh) {
  check_group(shape, "parallel.tensor", mesh.tensor, mesh.ranks(), divisors(shape.heads),
              against_tensor_group);
  check_group(shape, "parallel.expert", mesh.expert, mesh.data_ranks(),
              divisors(shape.experts ? shape.experts->count : 1), against_expert_group);
}

}  // namespace ingot::model
