#include "parallel/parallel_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"

namespace ingot::parallel {

void ParallelConfig::describe(config::Keys& key) {
  const auto degree = [&](std::string_view name, auto& field, std::string help) {
    key(name, field, std::move(help)).at_least(1).at_most(kMostRanks).incidental();
  };
  degree("replicate", replicate, "Copies of the model; auto is the ranks over parallel.shard.");
  degree("shard", shard,
         "Ranks over which each copy's weights, gradients and optimizer state are cut; auto is the "
         "ranks over parallel.replicate.");
  degree("tensor", tensor, "Ranks that would split each layer. Only 1 is supported.");
  degree("expert", expert, "Ranks that would share out the experts. Only 1 is supported.");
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

int64_t ParallelConfig::fewest_ranks() const { return replicate.value_or(1) * shard.value_or(1); }

Mesh ParallelConfig::mesh(int64_t ranks) const {
  if (tensor != 1 || expert != 1) {
    throw InputError({.key = tensor != 1 ? "parallel.tensor" : "parallel.expert",
                      .cause = "ingot only replicates and shards",
                      .fix = "leave it at 1, and give those ranks to parallel.shard"});
  }
  if (!replicate && !shard) {
    throw InputError({.key = "parallel.shard",
                      .cause = "only one of parallel.replicate and parallel.shard can be auto",
                      .fix = "set parallel.replicate=1 to shard over all ranks"});
  }
  const Mesh mesh{replicate.value_or(ranks / shard.value_or(1)),
                  shard.value_or(ranks / replicate.value_or(1))};
  if (mesh.ranks() == ranks) return mesh;
  const auto spelled = [](const config::Auto<int64_t>& degree) {
    return config::Codec<config::Auto<int64_t>>::write(degree).text;
  };
  const bool free = !replicate || !shard;
  throw InputError({
      .key = replicate ? "parallel.replicate" : "parallel.shard",
      .cause = fmt::format("replicate {} x shard {} {} {}, but the run has {} rank{}",
                           spelled(replicate), spelled(shard), free ? "needs a multiple of" : "=",
                           fewest_ranks(), ranks, ranks == 1 ? "" : "s"),
      .fix = fmt::format("start it with --ranks {}, or leave parallel.replicate at auto and set "
                         "parallel.shard to one of {}",
                         free ? round_up(ranks, fewest_ranks()) : fewest_ranks(),
                         fmt::join(divisors(ranks), ", ")),
  });
}

void ParallelConfig::warn_of_idle_keys(const Mesh& mesh) const {
  if (mesh.shard == 1 && !offload && (!reshard || reduce != Reduce::kStep)) {
    config::warn_idle(reshard ? "parallel.reduce" : "parallel.reshard",
                      "nothing is sharded or offloaded");
  }
  if (mesh.ranks() == 1 && preflight) {
    config::warn_idle("parallel.preflight", "there is one rank");
  }
}

}  // namespace ingot::parallel
