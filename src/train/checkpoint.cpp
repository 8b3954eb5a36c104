#include "train/checkpoint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/checksum.h"
#include "base/console.h"
#include "base/error.h"
#include "base/version.h"
#include "hub/remote.h"
#include "parallel/world.h"
#include "train/agreement.h"
#include "train/checkpoint_format.h"
#include "train/checkpoint_hub.h"

namespace ingot::train {
namespace {

namespace format = checkpoint_format;

constexpr std::string_view kPrefix = "step-";

/// By step, newest first.
std::map<int64_t, fs::path, std::greater<>> list_checkpoints(const fs::path& checkpoints) {
  std::map<int64_t, fs::path, std::greater<>> found;
  if (!fs::is_directory(checkpoints)) return found;
  for (const auto& entry : fs::directory_iterator(checkpoints)) {
    const auto name = entry.path().filename().string();
    if (!name.starts_with(kPrefix)) continue;
    int64_t step = 0;
    const char* end = name.data() + name.size();
    const auto [parsed, error] = std::from_chars(name.data() + kPrefix.size(), end, step);
    if (error == std::errc() && parsed == end) found[step] = entry.path();
  }
  return found;
}

/// Ranks that see different things would go different ways.
void require_same_view(const fs::path& path, const std::string& view) {
  const auto views = parallel::world().share_text(view);
  for (int rank = 0; rank < std::ssize(views); ++rank) {
    if (views[rank] != views[0]) refuse_unshared(path, rank);
  }
}

/// A fault that an older checkpoint may not have.
struct Damage : InputError {
  Damage(const fs::path& file, std::string cause)
      : InputError({.place = file.string(),
                    .cause = std::move(cause),
                    .fix = "use another checkpoint, or restore this one from a copy"}) {}
};

/// Format 1 had one source, which was never streamed, and its position was a count of rows.
void upgrade_from_format_1(Json& manifest) {
  manifest["data_position"] = Json::array({Json{{"row", manifest.at("rows")}}});
  manifest["chosen"]["data.stream"] = false;
  manifest["findings"] = Json::object();
}

/// Before format 3 one rank wrote all the weights, in their order, and a model had no multipliers.
Json upgraded_from_format_2(const fs::path& folder, Json manifest) {
  const params::SafetensorsFile weights(folder / format::file_name(format::kWeights));
  std::map<const char*, std::string> in_order;
  for (const auto& [name, entry] : weights.entries()) in_order[entry.bytes.data()] = name;
  for (const auto& [place, name] : in_order) {
    manifest["export_scales"][name] = 1;
    manifest["optimizers"][name] = "adamw";
  }
  manifest["mesh"] = {{"replicate", 1}, {"shard", 1}};
  manifest["averages"] = Json::object();
  return manifest;
}

optim::History history_of(const Json& manifest) {
  optim::History history{manifest.value("missed_steps", std::map<std::string, int64_t>())};
  for (const auto& [name, average] : manifest.at("averages").items()) {
    history.averages[name] = {average.at("beta"), average.at("top_rate"),
                              average.at("total_weight")};
  }
  history.algorithms = manifest.at("optimizers");
  return history;
}

void compare_checksum(const fs::path& file, const std::string& found, const Json& recorded) {
  if (recorded != found)
    throw InputError({.place = file.string(), .cause = "its checksum does not match"});
}

/// Each rank runs `read`. All get the first rank's result, or the first InputError of any.
Json read_together(const std::function<Json()>& read) {
  Json outcome;
  try {
    outcome["value"] = read();
  } catch (const InputError& error) {
    outcome = {{"place", error.problem().place}, {"cause", error.problem().cause}};
  }
  const auto outcomes = parallel::world().share_text(json_line(outcome));
  for (const auto& text : outcomes) {
    outcome = Json::parse(text);
    if (!outcome.contains("value"))
      throw InputError({.place = outcome["place"], .cause = outcome["cause"]});
  }
  return Json::parse(outcomes.front())["value"];
}

/// The ranks take the files in turn.
void verify_files(const fs::path& folder, const Json& files) {
  const parallel::World& world = parallel::world();
  read_together([&] {
    int index = 0;
    for (const auto& [name, recorded] : files.items()) {
      if (index++ % world.size() == world.rank())
        compare_checksum(folder / name, file_checksum(folder / name), recorded);
    }
    return Json();
  });
}

std::string name_writer(std::string_view number, std::string_view commit) {
  const bool dirty = commit.ends_with("-dirty");
  return fmt::format("ingot {} (commit {:.12}{})", number, commit, dirty ? ", edited" : "");
}

Checkpoint verify(const fs::path& folder, Json manifest) {
  const Json own = manifest.at("checksum");
  manifest.erase("checksum");
  compare_checksum(folder / format::kManifest, checksum(json_line(manifest)), own);
  verify_files(folder, manifest.at("files"));
  if (manifest.at("format_version") <= 1) upgrade_from_format_1(manifest);
  if (manifest.at("format_version") <= 2) {
    manifest = read_together([&] {
      return parallel::world().leads() ? upgraded_from_format_2(folder, manifest) : Json();
    });
  }
  const Json& mesh = manifest.at("mesh");
  std::vector<std::string> files;
  for (const auto& [name, recorded] : manifest.at("files").items()) files.push_back(name);
  return {
      .folder = folder,
      .position = {manifest.at("step"), manifest.at("rows"), manifest.at("tokens"),
                   manifest.at("data_position"), manifest.value("flops", 0.0),
                   manifest.value("seconds", 0.0),
                   manifest.value("expert_choices", std::vector<int64_t>())},
      .config = manifest.at("config"),
      .chosen = manifest.at("chosen"),
      .findings = manifest.at("findings"),
      .data_fingerprint = manifest.at("data_fingerprint"),
      .history = history_of(manifest),
      .mesh = {mesh.at("replicate"), mesh.at("shard"), mesh.value("tensor", 1),
               mesh.value("expert", 1)},
      .export_scales = manifest.at("export_scales"),
      .files = files,
      .log = manifest.value("log", Json()),
      .writer = name_writer(manifest.value("ingot_version", ""),
                            manifest.value("ingot_commit", "unknown")),
      .writer_sources = manifest.value("ingot_sources", ""),
  };
}

Checkpoint read_verified(const fs::path& folder) {
  int64_t version = 0;
  try {
    const Json manifest = read_together([&] {
      return parallel::world().leads() ? read_json_object(folder / format::kManifest) : Json();
    });
    version = manifest.at("format_version");
    if (version <= format::kVersion) return verify(folder, manifest);
  } catch (const InputError& error) {
    throw Damage(error.problem().place, error.problem().cause);
  } catch (const Json::exception& error) {
    throw Damage(folder / format::kManifest, error.what());
  }
  throw InputError({
      .place = folder.string(),
      .cause =
          fmt::format("it has format {}, and this ingot reads up to {}", version, format::kVersion),
      .fix = "resume with the newer ingot that wrote it",
  });
}

}  // namespace

fs::path checkpoint_folder(const fs::path& checkpoints, int64_t step) {
  return checkpoints / fmt::format("{}{}", kPrefix, step);
}

params::SlicedFiles Checkpoint::open(const std::string& kind) const {
  std::vector<fs::path> paths;
  for (const auto& name : files) {
    if (name.starts_with(kind)) paths.push_back(folder / name);
  }
  return params::SlicedFiles(paths);
}

bool is_checkpoint(const fs::path& folder) {
  return is_there(folder / format::file_name(format::kWeights)) ||
         (is_there(folder / format::kManifest) && !is_there(folder / "config.json"));
}

std::optional<Checkpoint> newest_checkpoint(const fs::path& checkpoints) {
  const auto found = list_checkpoints(checkpoints);
  require_same_view(checkpoints, fmt::format("{}", fmt::join(std::views::keys(found), " ")));
  for (const auto& [step, folder] : found) {
    try {
      return read_verified(folder);
    } catch (const Damage& damage) {
      console::warn(fmt::format("passing over a damaged checkpoint: {}: {}", damage.problem().place,
                                damage.problem().cause));
    }
  }
  if (found.empty()) return std::nullopt;
  throw InputError({.place = checkpoints.string(),
                    .cause = "every checkpoint is damaged",
                    .fix = "restore one from a copy, or start afresh with --restart"});
}

Checkpoint find_checkpoint(const fs::path& source, std::optional<int64_t> step) {
  const fs::path path = fetch_checkpoint(source);
  require_same_view(path, fs::exists(path) ? "there" : "");
  if (is_checkpoint(path) && !step) return read_verified(path);
  const auto checkpoints = fs::exists(path / "checkpoints") ? path / "checkpoints" : path;
  // For a step that has been pruned, those beside it.
  const auto folder = path.has_filename() ? path : path.parent_path();
  const bool names_step = folder.filename().string().starts_with(kPrefix);
  const auto found = list_checkpoints(names_step ? folder.parent_path() : checkpoints);
  if (step && found.contains(*step)) return read_verified(found.at(*step));
  if (!step && !names_step && !found.empty()) return newest_checkpoint(checkpoints).value();

  Problem problem{.place = path.string(),
                  .cause = fs::exists(path) ? "there is no checkpoint here" : "no such folder",
                  .fix = "name a run, or one of the folders in its checkpoints/"};
  if (!found.empty()) {
    std::vector<int64_t> steps;
    for (const auto& [number, place] : found) steps.insert(steps.begin(), number);
    if (step) problem.cause = fmt::format("there is no checkpoint of step {}", *step);
    problem.fix = fmt::format("use one of the steps {}", fmt::join(steps, ", "));
  } else if (fs::exists(path / "config.json") || fs::exists(path / "model")) {
    problem.cause = "this is a model, which lacks the optimizer's state of a checkpoint";
    problem.fix = "it can start a new run, as model.from, but cannot continue one";
  } else if (!fs::exists(path) && hub::names_hub_model(path.native())) {
    problem.fix +=
        fmt::format("; for the newest checkpoint on the hub, write {}@main", problem.place);
  }
  throw InputError(problem);
}

std::string name_last_checkpoint(const fs::path& checkpoints, int64_t step) {
  const auto found = list_checkpoints(checkpoints);
  const auto newest = found.lower_bound(step);
  return newest == found.end() ? "There is no checkpoint yet"
                               : "The last good checkpoint is " + newest->second.string();
}

void set_aside_damaged(const fs::path& checkpoints, int64_t step) {
  for (const auto& [other, folder] : list_checkpoints(checkpoints)) {
    if (other <= step) break;
    const auto aside = fs::path(folder) += ".damaged";
    remove_folder_atomically(aside);
    fs::rename(folder, aside);
  }
}

void prune_checkpoints(const fs::path& checkpoints, int64_t step, const Plan& plan) {
  const CheckpointConfig& config = plan.config.checkpoint;
  int64_t left = config.keep;
  for (const auto& [other, folder] : list_checkpoints(checkpoints)) {
    const bool milestone =
        (config.milestone > 0 && other % config.milestone == 0) || plan.keeps(other);
    try {
      if (other <= step && --left < 0 && !milestone) remove_folder_atomically(folder);
    } catch (const fs::filesystem_error& error) {
      console::warn(fmt::format("cannot remove {}: {}", folder.string(), error.code().message()));
    }
  }
}

void compare_writer(const Checkpoint& checkpoint) {
  if (checkpoint.writer_sources == version::kSources) return;
  console::warn(fmt::format("{} was written by other code: {}, and this is {}",
                            checkpoint.folder.string(), checkpoint.writer,
                            name_writer(version::kNumber, version::kCommit)));
}

bool holds_parameters(const Checkpoint& checkpoint, const std::vector<params::UnitSpec>& units) {
  params::SlicedFiles::Shapes wanted;
  for (const auto& unit : units) {
    for (const auto& spec : unit) wanted[spec.name] = spec.shape;
  }
  return checkpoint.open(format::kWeights).shapes() == wanted;
}

void load_checkpoint(const Checkpoint& checkpoint, Trainer& trainer, bool optimizer) {
  trainer.start_at(checkpoint.position);
  const auto weights = checkpoint.open(format::kWeights);
  const auto state = checkpoint.open(format::kOptimizer);
  const auto fresh =
      optimizer ? trainer.optimizer.load(state, checkpoint.history, checkpoint.position.step)
                : std::vector<std::string>();
  trainer.model.store().fill([&](const params::Parameter& parameter) {
    const params::ParameterSpec& spec = parameter.spec;
    const at::Tensor& master = parameter.kept.master;
    weights.read(parameter.slice(spec.name, master));
    // A tensor whose averaging ends here goes on from its average.
    const auto average = checkpoint.history.averages.find(spec.name);
    if (average == checkpoint.history.averages.end() ||
        trainer.optimizer.history().averages.contains(spec.name))
      return;
    const auto iterate = master.new_empty(master.sizes(), at::kFloat);
    state.read(parameter.slice(optim::state_name(spec.name, optim::kIterate), iterate));
    master.copy_(average->second.of(master.to(at::kFloat), iterate));
  });
  if (fresh.empty()) return;
  console::note(
      fmt::format("The optimizer starts afresh on {} tensors, such as {}: the checkpoint has no "
                  "state of this kind for them.",
                  fresh.size(), fresh.front()));
}

}  // namespace ingot::train
