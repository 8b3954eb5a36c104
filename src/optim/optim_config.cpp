#include "optim/optim_config.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "base/pattern.h"
#include "optim/algorithm.h"

namespace ingot::config {
namespace {

Keys selector_keys(optim::Group& group) {
  Keys key;
  key("match", group.match, "");
  key("role", group.role, "");
  return key;
}

}  // namespace

optim::Group Codec<optim::Group>::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kMap) throw WrongType{&value};
  optim::Group group;
  optim::Hyper hyper;
  Keys keys = selector_keys(group);
  hyper.describe(keys);
  keys.read(value, key + ".");
  if (!group.match && !group.role) {
    throw InputError({.place = value.origin.place,
                      .key = key,
                      .cause = "the group does not say which tensors it takes",
                      .fix = "add match: REGEX, or role: embedding, head, matrix or vector"});
  }
  for (const auto& declared : Keys::of(hyper).list()) {
    const Value* given = value.find(declared.name);
    if (given == nullptr || given->is("auto")) continue;
    Value* place = &group.overrides;
    for (const auto& part : split_path(declared.name)) place = &(*place)[part];
    *place = declared.write();
  }
  return group;
}

Value Codec<optim::Group>::write(const optim::Group& group) {
  auto value = Value::map();
  if (group.match) value["match"] = Value::string(*group.match);
  if (group.role) value["role"] = Codec<params::Role>::write(*group.role);
  for (const auto& name : group.overrides.names) value[name] = *group.overrides.find(name);
  return value;
}

}  // namespace ingot::config

namespace ingot::optim {
namespace {

/// Copies the keys of `from` that `wanted` picks, unless they are auto.
template <class From, class Filter>
void copy_keys(From from, Hyper& to, const Filter& wanted) {
  auto values = config::Value::map();
  for (const auto& key : config::Keys::of(from).list()) {
    if (wanted(key.name) && !key.write().is("auto")) values[key.name] = key.write();
  }
  config::Keys::of(to).read(values);
}

}  // namespace

bool answers_to(const params::ParameterSpec& spec, const std::string& pattern,
                const std::string& key) {
  return pattern_matches(pattern, spec.name, key) ||
         (!spec.tied_name.empty() && pattern_matches(pattern, spec.tied_name, key));
}

bool is_inherited(const std::string& key) {
  static const std::set<std::string> keys{"lr",           "betas",          "eps",
                                          "weight_decay", "normalize_grad", "skip_nonfinite",
                                          "state_dtype",  "momentum_dtype", "rounding"};
  return keys.contains(key);
}

void Companion::describe(config::Keys& key) {
  key("lr", lr,
      "The rate of the tensors that go to AdamW in a run of another optimizer; auto is optim.lr if "
      "that is given, else AdamW's usual rate.")
      .at_least(0);
  key("betas", betas, "The same for betas; auto is optim's.").at_least(0).below(1);
  key("eps", eps, "The same for eps.").above(0);
  key("weight_decay", weight_decay, "The same for weight_decay.").at_least(0);
  key("nesterov", nesterov, "The same for nesterov; auto is false.");
}

void OptimConfig::describe(config::Keys& key) {
  base.describe(key);
  key.section("adamw", adamw);
  key("schedule_free", schedule_free,
      "Average the weights in place of momentum and a decaying rate. Validation and the saved "
      "model use the average.");
  key("schedule_free_power", schedule_free_power,
      "A step weighs in the average as this power of the largest rate so far.")
      .at_least(0);
  key("offload", offload, "Keep the optimizer's state in host memory, and update on the GPU.")
      .incidental();
  key("groups", groups,
      "Other optim keys for some tensors. match is a regular expression found anywhere in a "
      "tensor's name; role is embedding, head, matrix or vector. The first group that fits wins.");
}

bool OptimConfig::matches(size_t group, const params::ParameterSpec& spec) const {
  const auto& [match, role, overrides] = groups[group];
  // A tied matrix has both roles.
  const bool has_role =
      !role || role == spec.role || (!spec.tied_name.empty() && role == params::Role::kHead);
  return (!match || answers_to(spec, *match, fmt::format("optim.groups.{}.match", group))) &&
         has_role;
}

Membership OptimConfig::membership_of(const params::ParameterSpec& spec) const {
  const auto suits = [&](const std::string& name) {
    return algorithm_named(name).takes_all ||
           (spec.role == params::Role::kMatrix && spec.shape.size() == 2);
  };
  std::optional<Membership> first;
  // All patterns are tried, so that a bad one is refused wherever it stands.
  for (size_t index = 0; index < groups.size(); ++index) {
    const config::Value* own = groups[index].overrides.find("name");
    const std::string& name = own != nullptr ? own->text : base.name;
    if (matches(index, spec) && suits(name) && !first) first = {index, name};
  }
  return first.value_or(Membership{std::nullopt, suits(base.name) ? base.name : "adamw"});
}

Hyper OptimConfig::hyper_of(const Membership& membership, bool is_vector) const {
  Hyper hyper = base;
  if (membership.algorithm != base.name) {
    hyper = {.name = membership.algorithm};
    copy_keys(base, hyper, is_inherited);
    if (hyper.name == "adamw") copy_keys(adamw, hyper, [](const std::string&) { return true; });
  }
  const Algorithm& algorithm = algorithm_named(hyper.name);
  hyper.eps = hyper.eps.value_or(algorithm.eps);
  hyper.nesterov = hyper.nesterov.value_or(algorithm.nesterov);
  hyper.weight_decay = is_vector ? 0 : hyper.weight_decay.value_or(algorithm.weight_decay);
  if (membership.group) config::Keys::of(hyper).read(groups[*membership.group].overrides);
  if (schedule_free) hyper.averaging_beta = std::exchange(hyper.betas[0], 0);
  return hyper;
}

}  // namespace ingot::optim
