#include "train/freezing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "config/changes.h"

namespace ingot::train {

params::Names frozen_tensors(const RunConfig& run, const std::vector<params::UnitSpec>& units) {
  const TrainConfig& train = run.train;
  params::Names frozen;
  if (train.only.empty() && run.lora.rank == 0) {
    if (train.only_steps.value > 0) config::warn_idle("train.only_steps", "train.only is empty");
    return frozen;
  }
  std::vector<params::ParameterSpec> all;
  for (const auto& unit : units) all.insert(all.end(), unit.begin(), unit.end());
  for (const auto& spec : all) {
    if (!model::is_adapter(spec.name)) frozen.insert(spec.name);
  }
  for (size_t index = 0; index < train.only.size(); ++index) {
    const auto key = fmt::format("train.only.{}", index);
    bool matches = false;
    bool names_statistic = false;
    for (const auto& spec : all) {
      if (!optim::answers_to(spec, train.only[index], key)) continue;
      (spec.kind == params::Kind::kStatistic ? names_statistic : matches) = true;
      frozen.erase(spec.name);
    }
    if (matches) continue;
    if (names_statistic) {
      throw InputError(
          {.key = key,
           .cause = fmt::format("{:?} names only routers' biases, which have no gradient",
                                train.only[index]),
           .fix = "name mlp.gate: a bias moves while its router is trained"});
    }
    throw InputError({.key = key,
                      .cause = fmt::format("no tensor's name matches {:?}", train.only[index]),
                      .fix = fmt::format("give a regular expression for names such as {}; `ingot "
                                         "plan` lists them",
                                         all.front().name)});
  }
  return frozen;
}

std::vector<Phase> phases_of(const RunConfig& run, const Workload& work,
                             const params::Names& frozen) {
  const auto phase_without = [&](const params::Names& names) {
    return Phase{names, optim::subjects_of(run.optim, work.units, names),
                 model::token_flops(work.shape, run.train.seq_len.value(), names)};
  };
  std::vector<Phase> phases{phase_without(frozen)};
  if (run.train.thaws()) phases.push_back(phase_without({}));
  auto& last = phases.back().subjects;
  const auto ranks = optim::owners_of(last, run.parallel.mesh(work.ranks));
  std::map<std::string, int64_t> owners;
  for (size_t index = 0; index < last.size(); ++index)
    owners[last[index].name()] = last[index].owner = ranks[index];
  for (optim::Subject& subject : phases.front().subjects) {
    if (const auto same = owners.find(subject.name()); same != owners.end())
      subject.owner = same->second;
  }
  return phases;
}

}  // namespace ingot::train
