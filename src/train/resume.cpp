#include "train/resume.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/console.h"
#include "base/error.h"
#include "hub/remote.h"
#include "train/checkpoint_format.h"
#include "train/export.h"
#include "train/model_plan.h"

namespace ingot::train {
namespace {

constexpr std::string_view kDataKey = "data.train";

/// Choices that follow from the machine or from other keys, and so are made afresh.
constexpr std::array<std::string_view, 6> kChosenAgain{
    "out", "device", "threads", "tokenizer", "model.max_position_embeddings", "eval.seq_len"};

/// Allowing the first of a pair to change allows the second, which follows from it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kConsequences{{
    {"optim.lr", "optim.adamw.lr"},
    {"train.tokens", "train.steps"},
    {"train.epochs", "train.steps"},
    {"train.seq_len", "model.max_position_embeddings"},
}};

constexpr std::array<std::string_view, 3> kRunLengths{"train.steps", "train.tokens",
                                                      "train.epochs"};
/// These are stored in steps, and may have been given as fractions of the run.
constexpr std::array<std::string_view, 5> kPartLengths{"schedule.warmup", "schedule.decay",
                                                       "schedule.cooldown", "schedule.anneal",
                                                       "train.only_steps"};
bool allows(const std::string& allowed, const std::string& key) {
  if (std::ranges::count(kRunLengths, allowed) > 0 && std::ranges::count(kPartLengths, key) > 0)
    return true;
  // Each optimizer has its own defaults, and each schedule its own lengths.
  if (allowed == "optim.name" && key.starts_with("optim.")) return true;
  if (allowed == "schedule.name" && key.starts_with("schedule.")) return true;
  return allowed == key || allowed.starts_with(key + ".") ||
         std::ranges::count(kConsequences,
                            std::pair<std::string_view, std::string_view>(allowed, key)) > 0;
}

/// Where the data, the tokenizer and the template lie does not matter; the training tokens do.
/// Validation files change nothing that is trained, unlike a share that is kept out.
bool is_only_a_place(const std::string& key, const config::Value& stored, const RunConfig& now) {
  if (key != "data.valid")
    return key == kDataKey || key == "tokenizer" || key == "data.chat_template";
  const bool was_paths = !stored.items.empty() || stored.text.find('/') != std::string::npos;
  return was_paths && now.data.valid.kind == data::Validation::Kind::kPaths;
}

/// Earlier checkpoints have a hub model's name as it was given, without its commit.
bool is_same_source(const std::string& key, const config::Value& stored, const config::Value& now,
                    const Json& findings) {
  if (key != "model.from" && key != "model.config") return false;
  const auto id = [](const std::string& name) { return name.substr(0, name.find('@')); };
  if (id(stored.text) != id(now.text)) return false;
  const Json pins = findings.value(kModelCommits, Json::object());
  if (pins.contains(stored.text)) return pins[stored.text] == now.text;
  return hub::pin_model(stored.text, hub::Want::kConfigAndTokenizer) == now.text;
}

struct Change {
  std::string key;
  std::string description;
};

std::vector<Change> changes_since(const Checkpoint& checkpoint, const Plan& plan) {
  std::vector<Change> changes;
  auto earlier = config::from_json(checkpoint.config, "");
  // A checkpoint from before this key had no change, which the null that this adds stands for.
  earlier["model"]["score_change"];
  RunConfig now = plan.config;
  for (const auto& key : config::Keys::of(now).list()) {
    // A key that the checkpoint lacks is newer than it.
    const config::Value* stored = earlier.find(key.name);
    if (!key.changes_result || stored == nullptr || is_only_a_place(key.name, *stored, now))
      continue;
    const auto was = json_line(config::to_json(*stored));
    const auto is = json_line(config::to_json(key.write()));
    if (was == is || is_same_source(key.name, *stored, key.write(), checkpoint.findings)) continue;
    changes.push_back(
        {key.name, fmt::format("{} was {} and is now {}", key.name, was.substr(0, was.size() - 1),
                               is.substr(0, is.size() - 1))});
  }
  if (plan.dataset->fingerprint() != checkpoint.data_fingerprint) {
    changes.push_back({std::string(kDataKey), fmt::format("{} gives other tokens", kDataKey)});
  }
  return changes;
}

[[noreturn]] void refuse(const Checkpoint& checkpoint, const std::vector<Change>& changes,
                         std::string fix) {
  std::vector<std::string> descriptions;
  for (const auto& change : changes) descriptions.push_back(change.description);
  throw InputError({
      .key = changes.empty() ? "out" : changes.front().key,
      .cause = fmt::format("this is not the run that saved {}: {}", checkpoint.folder.string(),
                           fmt::join(descriptions, "; ")),
      .fix = std::move(fix),
  });
}

bool has_layout(const Checkpoint& checkpoint, const RunConfig& run, int64_t ranks) {
  const parallel::ParallelConfig& layout = run.parallel;
  const Json stored = checkpoint.config.value("parallel", Json::object());
  return checkpoint.mesh == layout.mesh(ranks) && stored.value("reshard", true) == layout.reshard &&
         stored.value("reduce", "step") == config::spelling(layout.reduce) &&
         stored.value("offload", false) == layout.offload;
}

/// A choice under `optim` holds for the same optimizer; otherwise this is null. A rate that was
/// chosen beside optim.lr moves with it.
Json carried_over(const std::string& key, const Checkpoint& checkpoint,
                  const optim::OptimConfig& now) {
  const Json& earlier = checkpoint.config.at("optim");
  if (earlier.at("name") != now.base.name) return nullptr;
  if (const auto path = config::split_path(key); path[1] == "groups") {
    const size_t index = std::stoul(path[2]);
    const auto* name =
        index < now.groups.size() ? now.groups[index].overrides.find("name") : nullptr;
    if (name == nullptr || earlier.at("groups").at(index).at("name") != name->text) return nullptr;
  }
  const Json& chosen = checkpoint.chosen.at(key);
  const double rate = earlier.at("lr");
  if (!key.ends_with(".lr") || rate == 0) return chosen;
  return chosen.get<double>() * (now.base.lr.value_or(rate) / rate);
}

/// Fractions of another length move the schedule under the steps that have been made.
void warn_of_moved_rate(const Checkpoint& checkpoint, const Plan& plan) {
  const int64_t steps = checkpoint.config.at("train").at("steps");
  const int64_t step = checkpoint.position.step - plan.schedule_start();
  if (steps == plan.steps() || step < 1) return;
  optim::ScheduleConfig earlier;
  Json keys = checkpoint.config.at("schedule");
  if (keys["cosine_steps"] == "auto" || keys["cosine_steps"].is_null()) keys.erase("cosine_steps");
  config::Keys::of(earlier).read(config::from_json(keys, ""));
  const double was = earlier.factor(step, steps - plan.schedule_start());
  const double is = plan.rate_factor(checkpoint.position.step);
  if (was == is) return;
  console::warn(fmt::format(
      "step {} had {:.4g} of the peak rate, but has {:.4g} in a run of this length, so the rate "
      "jumps; lengths under schedule that are given in steps do not move",
      checkpoint.position.step, was, is));
}

/// The local source of the checkpoint's run, if the command names it too and it is gone.
std::optional<std::string> lost_source(const RunConfig& given, const Checkpoint& checkpoint) {
  const auto& name = given.model.from ? given.model.from : given.model.config;
  if (!name || fs::exists(name->source)) return std::nullopt;
  auto path = absolute_path(name->source).string();
  if (checkpoint.config.at("model").value(given.model.from ? "from" : "config", Json()) != path)
    return std::nullopt;
  return path;
}

/// Whether the plan would save the files that the checkpoint has, but for the order of fields.
bool gives_model_files(const Plan& plan, const fs::path& files, int64_t step) {
  const TemporaryFolder again;
  model::write_model_files(again.path(), model_to_save(plan, step));
  for (const auto& entry : fs::directory_iterator(files)) {
    const auto other = again.path() / entry.path().filename();
    if (!fs::exists(other)) return false;
    if (read_file(other) == read_file(entry)) continue;
    if (other.extension() != ".json" ||
        !Json::diff(read_json_object(other), read_json_object(entry)).empty())
      return false;
  }
  return true;
}

/// The checkpoint's keys and model files stand in for a source that is gone.
Plan plan_without(const std::string& source, config::Settings settings,
                  const Checkpoint& checkpoint, const Json& findings, Site site) {
  const auto files = checkpoint.folder / checkpoint_format::kModelFiles;
  if (fs::exists(files)) {
    const auto place = checkpoint.folder.string();
    for (const auto& [name, value] : checkpoint.config.at("model").items()) {
      settings.fill_in("model." + name, config::from_json(value, place));
    }
    settings.fill_in("tokenizer", config::from_json(checkpoint.config.at("tokenizer"), place));
    site.stand_in = files;
    Plan plan = make_plan(settings, findings, site);
    if (gives_model_files(plan, files, checkpoint.position.step)) {
      console::note(
          fmt::format("{} is gone; the checkpoint has all that is needed of it.", source));
      return plan;
    }
  }
  throw InputError({
      .place = source,
      .cause = "the run's source model is gone, and the checkpoint cannot stand in for it",
      .fix = "restore its config.json and its tokenizer there; its weights are not needed",
  });
}

/// With what ingot chose and found for the run that wrote `checkpoint`.
Plan plan_again(config::Settings settings, const Checkpoint& checkpoint, Site site) {
  const RunConfig given = read_run_config(settings.root());
  const bool same_layout = has_layout(checkpoint, given, site.ranks);
  Json kept = Json::object();
  for (const auto& [name, chosen] : checkpoint.chosen.items()) {
    const bool fitted = std::ranges::count(kFittedKeys, name) > 0;
    if (std::ranges::count(kChosenAgain, name) > 0 || (fitted && !same_layout)) continue;
    const Json value =
        name.starts_with("optim.") ? carried_over(name, checkpoint, given.optim) : chosen;
    if (!value.is_null() &&
        settings.fill_in(name, config::from_json(value, checkpoint.folder.string()))) {
      kept[name] = value;
    }
  }
  // In a run that does not say, data.valid=auto keeps nothing out of 80 chats or fewer.
  Json findings = checkpoint.findings;
  findings.emplace("fewest_chats", 81);
  // The checkpoint's may differ from the one that the tokenizer would give.
  if (given.model.config) {
    settings.fill_in("model.vocab_size",
                     config::from_json(checkpoint.config.at("model").at("vocab_size"),
                                       checkpoint.folder.string()));
  }
  site.uses_source_weights = false;
  const auto lost = lost_source(given, checkpoint);
  Plan plan = lost ? plan_without(*lost, settings, checkpoint, findings, site)
                   : make_plan(settings, findings, site);
  if (kept.contains("train.steps") && kept["train.steps"] != plan.steps())
    kept.erase("train.steps");
  plan.chosen.update(kept);
  return plan;
}

void require_steps(const Plan& plan, const Checkpoint& checkpoint, int64_t least) {
  if (plan.steps() >= least) return;
  throw InputError({
      .key = "train.steps",
      .cause = fmt::format("the run would end at step {}, but is already at step {}", plan.steps(),
                           checkpoint.position.step),
      .fix = "make it longer: its length counts from the first step of all",
  });
}

}  // namespace

Plan plan_resume(const config::Settings& settings, const Checkpoint& checkpoint,
                 const std::vector<std::string>& allowed_changes) {
  Plan plan = plan_again(settings, checkpoint, Site::here());
  if (const auto& from = plan.config.checkpoint.from;
      from && checkpoint.config.at("checkpoint").value("from", Json()) !=
                  config::Codec<model::ModelName>::write(*from).text) {
    console::warn(fmt::format("checkpoint.from is not used: this run goes on from its own {}",
                              checkpoint.folder.string()));
  }
  auto changes = changes_since(checkpoint, plan);
  if (!holds_parameters(checkpoint, plan.work.units)) {
    refuse(checkpoint, changes,
           "the model's tensors cannot change: undo that, choose another out, or use --restart");
  }
  std::erase_if(changes, [&](const Change& change) {
    return std::ranges::any_of(
        allowed_changes, [&](const std::string& allowed) { return allows(allowed, change.key); });
  });
  if (!changes.empty()) {
    std::string fix =
        "undo the change, choose another out, start afresh with --restart, or go on with";
    for (const auto& change : changes) fix += " --allow-change " + change.key;
    refuse(checkpoint, changes, fix);
  }
  require_steps(plan, checkpoint, checkpoint.position.step);
  warn_of_moved_rate(checkpoint, plan);
  return plan;
}

Plan plan_branch(const config::Settings& settings, Checkpoint& checkpoint,
                 const std::vector<std::string>& allowed_changes, const Site& site) {
  const CheckpointConfig wanted = read_run_config(settings.root()).checkpoint;
  const auto choose_again = [&](std::string_view section) {
    const Json earlier = checkpoint.chosen;
    for (const auto& [name, value] : earlier.items()) {
      if (name.starts_with(section)) checkpoint.chosen.erase(name);
    }
  };
  for (const auto key : kFittedKeys) choose_again(key);
  if (wanted.resets(Reset::kSchedule)) {
    choose_again("schedule.");
    checkpoint.findings["schedule_start"] = checkpoint.position.step;
  }
  if (wanted.resets(Reset::kData)) {
    choose_again("data.");
    checkpoint.findings.erase("revisions");
    checkpoint.position.data = nullptr;
  }
  checkpoint.log = nullptr;

  Plan plan = plan_again(settings, checkpoint, site);
  auto changes = changes_since(checkpoint, plan);
  if (!holds_parameters(checkpoint, plan.work.units)) {
    std::erase_if(changes, [](const Change& change) { return !change.key.starts_with("model."); });
    refuse(checkpoint, changes, "give the model keys of that run; its config.yaml has them");
  }
  for (const auto& [key, description] : changes) {
    const bool is_source = key == "model.from" || key == "model.config";
    if ((key.starts_with("model.") && !is_source) || key == "train.window" ||
        key.starts_with("lora.")) {
      console::warn(fmt::format("the branch changes what the weights compute: {}", description));
    }
  }
  std::erase_if(changes, [](const Change& change) { return change.key != kDataKey; });
  if (!changes.empty() && !wanted.resets(Reset::kData) &&
      std::ranges::count(allowed_changes, kDataKey) == 0) {
    refuse(checkpoint, changes,
           "read the new data from its start with checkpoint.reset=[data], or keep the position "
           "with --allow-change data.train");
  }
  require_steps(plan, checkpoint, checkpoint.position.step + 1);
  warn_of_moved_rate(checkpoint, plan);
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
