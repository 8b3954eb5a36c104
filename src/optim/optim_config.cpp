#include "optim/optim_config.h"

#include <fmt/format.h>

#include <set>

#include "base/console.h"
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
    if (given != nullptr && !given->is("auto")) group.overrides[declared.name] = declared.write();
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

/// A tied matrix answers to both of its names and roles.
bool takes(const Group& group, size_t index, const params::ParameterSpec& spec) {
  const bool tied = !spec.tied_name.empty();
  if (group.role && group.role != spec.role && !(tied && group.role == params::Role::kHead)) {
    return false;
  }
  if (!group.match) return true;
  const auto key = fmt::format("optim.groups.{}.match", index);
  return pattern_matches(*group.match, spec.name, key) ||
         (tied && pattern_matches(*group.match, spec.tied_name, key));
}

}  // namespace

void Hyper::describe(config::Keys& key) {
  key("name", name, "The optimizer.").one_of(algorithm_names());
  key("lr", lr, "The peak rate; auto falls with the width, and is lower for pretrained weights.")
      .at_least(0);
  key("betas", betas, "Decay of the first and second moments.").at_least(0).below(1);
  key("eps", eps, "Added to the root of the second moment.").above(0);
  key("weight_decay", weight_decay,
      "Decoupled decay of tensors with two or more dimensions. Written in a group, it applies to "
      "all of the group's tensors.")
      .at_least(0);
  key("skip_nonfinite", skip_nonfinite,
      "A tensor whose gradient is not finite sits that step out, where otherwise the run would "
      "stop.")
      .incidental();
  key("state_dtype", state_dtype, "The type of the moments; auto is that of the weights.");
  key("rounding", rounding,
      "How weights and moments in bf16 are stored. nearest loses small changes, and kahan carries "
      "them over in one more buffer.");
}

void OptimConfig::describe(config::Keys& key) {
  base.describe(key);
  key("groups", groups,
      "Other optim keys for some tensors. match is a regular expression found anywhere in a "
      "tensor's name; role is embedding, head, matrix or vector. The first group that fits wins.");
}

std::optional<size_t> OptimConfig::group_of(const params::ParameterSpec& spec) const {
  for (size_t index = 0; index < groups.size(); ++index) {
    if (takes(groups[index], index, spec)) return index;
  }
  return std::nullopt;
}

Hyper OptimConfig::hyper_of(const params::ParameterSpec& spec) const {
  Hyper hyper = base;
  if (spec.shape.size() < 2) hyper.weight_decay = 0;
  if (const auto index = group_of(spec)) config::Keys::of(hyper).read(groups[*index].overrides);
  return hyper;
}

void OptimConfig::check_groups(const std::vector<params::UnitSpec>& units) const {
  std::set<std::optional<size_t>> used;
  for (const auto& unit : units) {
    for (const auto& spec : unit) used.insert(group_of(spec));
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    if (used.contains(index)) continue;
    takes({.match = groups[index].match}, index, {});
    console::warn(fmt::format("optim.groups.{} takes no tensor; `ingot plan` lists them", index));
  }
}

}  // namespace ingot::optim
