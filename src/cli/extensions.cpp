#include "cli/extensions.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "extend/instances.h"
#include "optim/algorithm.h"
#include "train/run_config.h"

namespace ingot::cli {
namespace {

/// A key also takes the names of the keys that would lie inside it.
void refuse_repeated_names(const std::vector<std::string>& names, const std::string& kind) {
  const std::multiset<std::string> all(names.begin(), names.end());
  for (const auto& name : names) {
    const auto inner = all.lower_bound(name + ".");
    if (all.count(name) == 1 && (inner == all.end() || !inner->starts_with(name + "."))) continue;
    throw InputError({.place = "the program's extensions",
                      .cause = fmt::format("the name of the {} {} is taken", kind, name),
                      .fix = "choose another in the program's source"});
  }
}

void check_added_defaults(extend::Instances added, const std::string& prefix) {
  const auto keys = config::Keys::of(added);
  try {
    keys.read(keys.write(), prefix);
  } catch (const InputError& error) {
    Problem problem = error.problem();
    problem.place = "the defaults of the program's extensions";
    throw InputError(std::move(problem));
  }
}

}  // namespace

void check_extensions() {
  if (extend::added_optimizers().all.empty() && extend::added_score_changes().all.empty()) return;
  std::vector<std::string> optimizers;
  for (const auto& algorithm : optim::algorithms()) optimizers.push_back(algorithm.name);
  refuse_repeated_names(optimizers, "optimizer");
  refuse_repeated_names(extend::added_score_changes().names(), "score change");
  train::RunConfig run;
  std::vector<std::string> keys;
  for (const auto& key : config::Keys::of(run).list()) keys.push_back(key.name);
  refuse_repeated_names(keys, "key");
  check_added_defaults(extend::added_optimizers(), "optim.");
  check_added_defaults(extend::added_score_changes(), "model.");
}

}  // namespace ingot::cli
