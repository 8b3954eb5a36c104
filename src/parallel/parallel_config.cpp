#include "parallel/parallel_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"

namespace ingot::parallel {
namespace {

constexpr int64_t kMostChunks = 64;

[[noreturn]] void refuse_ranks(const ParallelConfig& keys, int64_t ranks) {
  const auto spelled = [](const config::Auto<int64_t>& degree) {
    return config::Codec<config::Auto<int64_t>>::write(degree).text;
  };
  const bool free = !keys.replicate || !keys.shard;
  const bool tensor_fits = ranks % keys.tensor == 0;
  const int64_t product = keys.replicate.value_or(1) * keys.shard.value_or(1) * keys.tensor;
  const auto degree = tensor_fits ? "shard" : "tensor";
  throw InputError({
      .key = fmt::format("parallel.{}", tensor_fits && keys.replicate ? "replicate" : degree),
      .cause = fmt::format(
          "replicate {} x shard {}{} {} {}, but the run has {} rank{}", spelled(keys.replicate),
          spelled(keys.shard), keys.tensor > 1 ? fmt::format(" x tensor {}", keys.tensor) : "",
          free ? "needs a multiple of" : "=", product, ranks, ranks == 1 ? "" : "s"),
      .fix = fmt::format("start it with --ranks {}, or leave parallel.replicate at auto and set "
                         "parallel.{} to one of {}",
                         free ? round_up(ranks, keys.fewest_ranks()) : product, degree,
                         fmt::join(divisors(tensor_fits ? ranks / keys.tensor : ranks), ", ")),
  });
}

void check_expert_group(const Mesh& mesh) {
  const auto fits = [&](int64_t size) { return Mesh{.shard = mesh.shard, .expert = size}.nests(); };
  const bool divides = mesh.data_ranks() % mesh.expert == 0;
  if (divides && fits(mesh.expert)) return;
  auto sizes = divisors(mesh.data_ranks());
  std::erase_if(sizes, std::not_fn(fits));
  throw InputError({
      .key = "parallel.expert",
      .cause =
          divides
              ? fmt::format("neither of expert {} and shard {} divides the other", mesh.expert,
                            mesh.shard)
              : fmt::format("it adds no ranks, and {} does not divide replicate {} x shard {} = {}",
                            mesh.expert, mesh.replicate, mesh.shard, mesh.data_ranks()),
      .fix = fmt::format("use one of {}{}", fmt::join(sizes, ", "),
                         divides ? ""
                                 : fmt::format(", or give the run a multiple of {} ranks",
                                               mesh.tensor * std::lcm(mesh.expert, mesh.shard))),
  });
}

}  // namespace

void ParallelConfig::describe(config::Keys& key) {
  const auto degree = [&](std::string_view name, auto& field, std::string help) {
    key(name, field, std::move(help)).at_least(1).at_most(kMostRanks).incidental();
  };
  degree("replicate", replicate, "Copies of the model; auto takes the ranks that are left.");
  degree(
      "shard", shard,
      "Ranks over which each copy's weights, gradients and optimizer state are cut; auto takes the "
      "ranks that are left.");
  degree("tensor", tensor,
         "Ranks that read the same rows, and split each layer's heads and channels and the "
         "vocabulary.");
  degree("expert", expert,
         "Ranks, of those that replicate and shard, that share out the experts and send each other "
         "tokens.");
  key("tensor_chunks", tensor_chunks,
      "Chunks of a pass's tokens, of which a tensor group sends one while it multiplies another. "
      "auto is 1 on a CPU, and on a GPU up to 4 of at least 2048 tokens.")
      .at_least(1)
      .at_most(kMostChunks)
      .incidental();
  key("reshard", reshard,
      "Free a block's gathered weights after each use. false keeps them all until the update, and "
      "gathers once a step.")
      .incidental();
  key("reduce", reduce,
      "When gradients are summed into their shards. step holds them whole until the last "
      "micro-batch; micro saves that memory, and sends more.")
      .incidental();
  key("offload", offload,
      "Keep weights, gradients and optimizer state in host memory, and update them there. A GPU "
      "holds only the blocks in use.")
      .incidental();
  key("preflight", preflight,
      "Check and time the collectives before training, into OUT/preflight.json.")
      .incidental();
  key("start_timeout", timeouts.start,
      "Seconds that a rank waits for the others until the first step is over, and around saving "
      "and validating.")
      .above(0)
      .incidental();
  key("timeout", timeouts.step, "The same at all other times.").above(0).incidental();
}

int64_t ParallelConfig::fewest_ranks() const {
  const int64_t data = replicate.value_or(1) * shard.value_or(1);
  return tensor * (replicate && shard ? data : std::lcm(data, expert));
}

Mesh ParallelConfig::mesh(int64_t ranks) const {
  if (!replicate && !shard) {
    throw InputError({.key = "parallel.shard",
                      .cause = "only one of parallel.replicate and parallel.shard can be auto",
                      .fix = "set parallel.replicate=1 to shard over all ranks"});
  }
  const int64_t data = ranks / tensor;
  const Mesh mesh{replicate.value_or(data / shard.value_or(1)),
                  shard.value_or(data / replicate.value_or(1)), tensor, expert};
  if (mesh.ranks() != ranks) refuse_ranks(*this, ranks);
  check_expert_group(mesh);
  return mesh;
}

void ParallelConfig::warn_of_idle_keys(const Mesh& mesh) const {
  config::ChangedKeys changed{config::changed_keys(*this), "parallel."};
  changed.warn_if(mesh.shard == 1 && !offload, {"reshard", "reduce"},
                  "nothing is sharded or offloaded");
  changed.warn_if(mesh.tensor == 1, {"tensor_chunks"}, "parallel.tensor is 1");
  changed.warn_if(mesh.ranks() == 1, {"preflight"}, "there is one rank");
}

}  // namespace ingot::parallel
