#include "train/resume.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"

namespace ingot::train {
namespace {

/// Where the data lies does not matter; its tokens do.
constexpr std::string_view kDataKey = "data.train";

struct Change {
  std::string key;
  std::string description;
};

std::vector<Change> changes_since(const Checkpoint& checkpoint, const Plan& plan) {
  std::vector<Change> changes;
  const auto earlier = config::from_json(checkpoint.config, "");
  RunConfig now = plan.config;
  for (const auto& key : config::Keys::of(now).list()) {
    // A key that the checkpoint lacks is newer than it.
    const config::Value* stored = earlier.find(key.name);
    if (!key.changes_result || key.name == kDataKey || stored == nullptr) continue;
    const auto was = json_line(config::to_json(*stored));
    const auto is = json_line(config::to_json(key.write()));
    if (was == is) continue;
    changes.push_back(
        {key.name, fmt::format("{} was {} and is now {}", key.name, was.substr(0, was.size() - 1),
                               is.substr(0, is.size() - 1))});
  }
  if (plan.dataset->fingerprint() != checkpoint.data_fingerprint) {
    changes.push_back({std::string(kDataKey), fmt::format("{} gives other tokens", kDataKey)});
  }
  return changes;
}

void refuse_changes(const Checkpoint& checkpoint, const std::vector<Change>& changes) {
  if (changes.empty()) return;
  std::vector<std::string> descriptions;
  std::string flags;
  for (const auto& change : changes) {
    descriptions.push_back(change.description);
    flags += " --allow-change " + change.key;
  }
  throw InputError({
      .key = changes.front().key,
      .cause = fmt::format("this is not the run that saved {}: {}", checkpoint.folder.string(),
                           fmt::join(descriptions, "; ")),
      .fix = fmt::format("undo the change, choose another out, start afresh with --restart, or go "
                         "on with{}",
                         flags),
  });
}

}  // namespace

Plan plan_resume(config::Settings settings, const Checkpoint& checkpoint,
                 const std::vector<std::string>& allowed_changes) {
  Json kept = Json::object();
  for (const auto& [name, value] : checkpoint.chosen.items()) {
    const bool follows_machine = name == "device" || name == "threads" || name == "out";
    if (!follows_machine &&
        settings.fill_in(name, config::from_json(value, checkpoint.folder.string()))) {
      kept[name] = value;
    }
  }
  Plan plan = make_plan(settings);
  if (kept.contains("train.steps") && kept["train.steps"] != plan.steps())
    kept.erase("train.steps");
  plan.chosen.update(kept);

  auto changes = changes_since(checkpoint, plan);
  std::erase_if(changes, [&](const Change& change) {
    return std::ranges::any_of(allowed_changes, [&](const std::string& allowed) {
      const bool is_length = allowed == "train.tokens" || allowed == "train.epochs";
      return allowed == change.key || allowed.starts_with(change.key + ".") ||
             (is_length && change.key == "train.steps");
    });
  });
  refuse_changes(checkpoint, changes);
  if (plan.steps() < checkpoint.position.step) {
    throw InputError({
        .key = "train.steps",
        .cause = fmt::format("the run would end at step {}, but is already at step {}",
                             plan.steps(), checkpoint.position.step),
        .fix = "make it longer, or start afresh with --restart",
    });
  }
  return plan;
}

void check_key_names(const std::vector<std::string>& allowed_changes) {
  RunConfig run;
  std::vector<std::string> names;
  for (const auto& key : config::Keys::of(run).list()) names.push_back(key.name);
  for (const auto& allowed : allowed_changes) {
    const auto covers = [&](const std::string& name) {
      return (allowed + ".").starts_with(name + ".");
    };
    if (std::ranges::any_of(names, covers)) continue;
    const auto nearest = nearest_word(allowed, names);
    throw InputError({.place = "--allow-change",
                      .key = allowed,
                      .cause = "unknown key",
                      .fix = nearest.empty() ? "give a full key, such as optim.lr"
                                             : fmt::format("did you mean {}?", nearest)});
  }
}

}  // namespace ingot::train
