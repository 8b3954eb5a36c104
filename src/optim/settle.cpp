#include "optim/settle.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/console.h"
#include "base/error.h"
#include "config/changes.h"
#include "optim/algorithm.h"

namespace ingot::optim {
namespace {

using config::warn_idle;
using Memberships = std::set<Membership>;

std::string prefix_of(const Membership& membership) {
  return membership.group ? fmt::format("optim.groups.{}.", *membership.group) : "optim.";
}

bool reads(const Algorithm& algorithm, const std::string& key) {
  const auto lists = [&](const Algorithm& any) { return std::ranges::count(any.keys, key) > 0; };
  return lists(algorithm) || std::ranges::none_of(algorithms(), lists);
}

/// The optimizers in use that a key of `optim` itself reaches.
std::set<const Algorithm*> readers_of(const std::string& key, const OptimConfig& config,
                                      const Memberships& used) {
  std::set<const Algorithm*> readers;
  for (const Membership& membership : used) {
    const Algorithm& algorithm = algorithm_named(membership.algorithm);
    if (reads(algorithm, key) && (algorithm.name == config.base.name || is_inherited(key))) {
      readers.insert(&algorithm);
    }
  }
  return readers;
}

bool has_companion(const OptimConfig& config, const Memberships& used) {
  return config.base.name != "adamw" &&
         std::ranges::count(used, "adamw", &Membership::algorithm) > 0;
}

void warn_of_idle_groups(const OptimConfig& config, const Memberships& used) {
  Hyper any;
  for (size_t index = 0; index < config.groups.size(); ++index) {
    const auto membership = std::ranges::find(used, std::optional(index), &Membership::group);
    if (membership == used.end()) {
      console::warn(fmt::format("optim.groups.{} takes no tensor; `ingot plan` lists them", index));
      continue;
    }
    for (const auto& key : config::Keys::of(any).list()) {
      if (config.groups[index].overrides.find(key.name) != nullptr &&
          !reads(algorithm_named(membership->algorithm), key.name)) {
        warn_idle(prefix_of(*membership) + key.name, membership->algorithm + " does not read it");
      }
    }
  }
}

void warn_of_idle_keys(const OptimConfig& config, const Memberships& used) {
  const std::string& name = config.base.name;
  if (name != Hyper().name && std::ranges::count(used, name, &Membership::algorithm) == 0)
    warn_idle("optim.name", "every trained tensor goes to another optimizer than " + name);
  for (const auto& key : config::changed_keys(config.base)) {
    const bool averages = key == "betas" && config.schedule_free;
    if (key != "name" && !averages && readers_of(key, config, used).empty()) {
      warn_idle("optim." + key, "no tensor's optimizer takes it from there");
    }
  }
  for (const auto& key : config::changed_keys(config.adamw)) {
    if (!has_companion(config, used)) {
      warn_idle("optim.adamw." + key,
                "it is for tensors that go to AdamW under another optim.name");
    }
  }
  if (!config.schedule_free && config.schedule_free_power != OptimConfig().schedule_free_power) {
    warn_idle("optim.schedule_free_power", "optim.schedule_free is off");
  }
  warn_of_idle_groups(config, used);
}

double usual_rate(const std::string& algorithm, const Rates& rates) {
  const double rate = algorithm_named(algorithm).default_rate(rates.adamw) * rates.scale;
  return config::as_number(config::Value::plain(fmt::format("{:.1e}", rate))).value();
}

/// The changed keys, but for those that have what `auto` would have `chosen`: a run's config.yaml
/// holds such values, and is to repeat it in silence.
template <class Section>
std::vector<std::string> deliberate_keys(const Section& section, const Section& chosen) {
  auto keys = config::changed_keys(section);
  const config::ChangedKeys unusual{config::changed_keys(section, chosen)};
  std::erase_if(keys, [&](const std::string& key) { return !unusual.has(key); });
  return keys;
}

/// Of keys for which each tensor that they would reach has a nearer value.
void warn_of_replaced_keys(const OptimConfig& config, const Memberships& used, const Rates& rates) {
  const auto not_set_by_groups = [&](const std::string& key) {
    Memberships open = used;
    std::erase_if(open, [&](const Membership& membership) {
      return membership.group && config.groups[*membership.group].overrides.find(key) != nullptr;
    });
    return open;
  };
  const Algorithm& own = algorithm_named(config.base.name);
  const Hyper chosen{.name = own.name,
                     .lr = usual_rate(own.name, rates),
                     .eps = own.eps,
                     .weight_decay = own.weight_decay,
                     .nesterov = own.nesterov};
  const config::ChangedKeys companion{config::changed_keys(config.adamw)};
  for (const auto& key : deliberate_keys(config.base, chosen)) {
    if (key == "betas" && config.schedule_free) continue;
    Memberships open = not_set_by_groups(key);
    if (own.name != "adamw" && companion.has(key))
      std::erase_if(open, [](const Membership& one) { return one.algorithm == "adamw"; });
    if (readers_of(key, config, open).empty() && !readers_of(key, config, used).empty())
      warn_idle("optim." + key, "optim.groups or optim.adamw replace it for every tensor");
  }
  for (const auto& key : deliberate_keys(config.adamw, {.lr = usual_rate("adamw", rates)})) {
    if (has_companion(config, used) && !has_companion(config, not_set_by_groups(key)))
      warn_idle("optim.adamw." + key, "optim.groups replace it for every tensor of AdamW");
  }
}

std::map<std::string, double> choose_rates(OptimConfig& config, const Memberships& used,
                                           const Rates& rates) {
  std::map<std::string, double> written;
  if (config.base.lr) return written;
  config.base.lr = usual_rate(config.base.name, rates);
  if (has_companion(config, used))
    config.adamw.lr = config.adamw.lr.value_or(usual_rate("adamw", rates));
  for (const auto& membership : used) {
    if (membership.algorithm == config.base.name || membership.algorithm == "adamw") continue;
    config::Value& overrides = config.groups[membership.group.value()].overrides;
    if (overrides.find("lr") != nullptr) continue;
    const double rate = written[prefix_of(membership) + "lr"] =
        usual_rate(membership.algorithm, rates);
    overrides["lr"] = config::Codec<double>::write(rate);
    // Its keys go into the order in which a resume will read them.
    Group& group = config.groups[*membership.group];
    group = config::Codec<Group>::read(config::Codec<Group>::write(group), "");
  }
  return written;
}

/// A default that differs between the optimizers in use must stay `auto`, or all would inherit one.
template <class T>
void settle_shared(const std::set<const Algorithm*>& readers, config::Auto<T>& field,
                   T Algorithm::* usual) {
  std::set<T> defaults;
  for (const Algorithm* algorithm : readers) defaults.insert(algorithm->*usual);
  if (!field && defaults.size() == 1) field = *defaults.begin();
}

void check_memberships(const OptimConfig& config, const Memberships& used, bool bf16_weights) {
  bool rounds = bf16_weights;
  bool sets_rounding = false;
  bool has_momentum = false;
  bool sets_caution = false;
  bool decays_cautiously = false;
  for (const Membership& membership : used) {
    const Hyper hyper = config.hyper_of(membership, /*is_vector=*/false);
    const Algorithm& algorithm = algorithm_named(hyper.name);
    if (algorithm.check != nullptr) algorithm.check(hyper, prefix_of(membership));
    if (config.schedule_free && hyper.averaging_beta == 0) {
      throw InputError({.key = prefix_of(membership) + "betas",
                        .cause = "under optim.schedule_free, a first beta of 0 leaves no average",
                        .fix = "use 0.9, or another value above 0"});
    }
    const auto state = algorithm.state({2, 2}, hyper);
    for (const StateSpec& spec : state) rounds = rounds || spec.type == StateType::kBf16;
    const bool remembers = std::ranges::count(state, kMomentum, &StateSpec::name) > 0;
    if (!remembers && hyper.nesterov.value() && !algorithm.nesterov)
      warn_idle(prefix_of(membership) + "nesterov", "no momentum is kept");
    has_momentum = has_momentum || remembers;
    sets_caution = sets_caution || hyper.cautious;
    decays_cautiously = decays_cautiously || (hyper.cautious && hyper.weight_decay.value() > 0);
    sets_rounding = sets_rounding || hyper.rounding != Hyper().rounding;
  }
  if (config.base.momentum_dtype && !has_momentum)
    warn_idle("optim.momentum_dtype", "no momentum is kept");
  if (sets_caution && !decays_cautiously) warn_idle("optim.cautious", "the weight decay is 0");
  if (sets_rounding && !rounds) warn_idle("optim.rounding", "nothing is kept in bf16");
}

}  // namespace

std::map<std::string, double> settle(OptimConfig& config,
                                     const std::vector<params::ParameterSpec>& trained,
                                     const Rates& rates, bool bf16_weights) {
  Memberships used;
  std::set<size_t> overreaching;
  for (const auto& spec : trained) {
    const Membership membership = *used.insert(config.membership_of(spec)).first;
    for (size_t index = 0; !membership.group && index < config.groups.size(); ++index) {
      if (!config.matches(index, spec) || !overreaching.insert(index).second) continue;
      console::warn(
          fmt::format("optim.groups.{} matches {}, which its optimizer does not take; for such "
                      "tensors add a group with name: adamw",
                      index, spec.name));
    }
  }
  warn_of_idle_keys(config, used);
  warn_of_replaced_keys(config, used, rates);
  auto written = choose_rates(config, used, rates);
  Hyper& base = config.base;
  settle_shared(readers_of("eps", config, used), base.eps, &Algorithm::eps);
  settle_shared(readers_of("weight_decay", config, used), base.weight_decay,
                &Algorithm::weight_decay);
  settle_shared(readers_of("nesterov", config, used), base.nesterov, &Algorithm::nesterov);
  check_memberships(config, used, bf16_weights);
  return written;
}

}  // namespace ingot::optim
