#include "train/checkpoint.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "base/checksum.h"
#include "base/console.h"
#include "base/error.h"
#include "params/safetensors.h"

namespace ingot::train {
namespace {

constexpr int64_t kFormatVersion = 2;
constexpr std::string_view kPrefix = "step-";
constexpr const char* kManifest = "manifest.json";
constexpr const char* kWeights = "weights.safetensors";
constexpr const char* kOptimizer = "optimizer.safetensors";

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

/// Not an InputError, which would make the search fall back on an older checkpoint.
struct LaterFormat {
  int64_t version;
};

/// Format 1 had one source, which was never streamed, and its position was a count of rows.
void upgrade_from_format_1(Json& manifest) {
  manifest["data_position"] = Json::array({Json{{"row", manifest.at("rows")}}});
  manifest["chosen"]["data.stream"] = false;
  manifest["findings"] = Json::object();
}

Checkpoint read_verified(const fs::path& folder) {
  Json manifest = read_json_object(folder / kManifest);
  const auto version = manifest.at("format_version").get<int64_t>();
  if (version > kFormatVersion) throw LaterFormat{version};
  const auto verify = [&](const char* name, const std::string& actual, const Json& recorded) {
    if (recorded != actual) {
      throw InputError({.place = (folder / name).string(), .cause = "its checksum does not match"});
    }
  };
  const Json own = manifest.at("checksum");
  manifest.erase("checksum");
  verify(kManifest, checksum(json_line(manifest)), own);
  for (const char* name : {kWeights, kOptimizer}) {
    verify(name, file_checksum(folder / name), manifest.at("files").at(name));
  }
  if (version == 1) upgrade_from_format_1(manifest);
  return {
      .folder = folder,
      .position = {manifest.at("step"), manifest.at("rows"), manifest.at("tokens"),
                   manifest.at("data_position")},
      .config = manifest.at("config"),
      .chosen = manifest.at("chosen"),
      .findings = manifest.at("findings"),
      .data_fingerprint = manifest.at("data_fingerprint"),
  };
}

/// Checkpoints after `step` are damaged ones that the resume passed over: they are left to be
/// replaced, and must not push good ones out.
void prune(const fs::path& checkpoints, int64_t step, int64_t keep) {
  for (const auto& [other, folder] : list_checkpoints(checkpoints)) {
    if (other <= step && --keep < 0) remove_folder_atomically(folder);
  }
}

}  // namespace

void save_checkpoint(const fs::path& checkpoints, const Plan& plan, const Trainer& trainer) {
  const Position& at = trainer.position;
  StagedFolder staged(checkpoints / fmt::format("{}{}", kPrefix, at.step));
  Json manifest{
      {"format_version", kFormatVersion},
      {"ingot_version", INGOT_VERSION},
      {"step", at.step},
      {"rows", at.rows},
      {"tokens", at.tokens},
      {"data_position", at.data},
      {"data_fingerprint", plan.dataset->fingerprint()},
      {"config", config::to_json(plan.resolved())},
      {"chosen", plan.chosen},
      {"findings", plan.findings},
  };
  const auto write = [&](const char* name, const params::NamedTensors& tensors) {
    params::write_safetensors(staged.path() / name, tensors, at::kFloat);
    manifest["files"][name] = file_checksum(staged.path() / name);
  };
  write(kWeights, trainer.model.store().named_weights());
  write(kOptimizer, trainer.optimizer.state());
  const auto own = checksum(json_line(manifest));
  manifest["checksum"] = own;
  OutputFile(staged.path() / kManifest).write(json_page(manifest));
  staged.commit();
  prune(checkpoints, at.step, plan.config.checkpoint.keep);
}

std::optional<Checkpoint> newest_checkpoint(const fs::path& checkpoints) {
  const auto found = list_checkpoints(checkpoints);
  for (const auto& [step, folder] : found) {
    try {
      return read_verified(folder);
    } catch (const InputError& error) {
      console::warn(fmt::format("passing over a damaged checkpoint: {}: {}", error.problem().place,
                                error.problem().cause));
    } catch (const Json::exception& error) {
      console::warn(fmt::format("passing over a damaged checkpoint: {}: {}",
                                (folder / kManifest).string(), error.what()));
    } catch (const LaterFormat& later) {
      throw InputError({
          .place = folder.string(),
          .cause = fmt::format("it has format {}, and this ingot reads up to {}", later.version,
                               kFormatVersion),
          .fix = "resume with the newer ingot that wrote it",
      });
    }
  }
  if (found.empty()) return std::nullopt;
  throw InputError({.place = checkpoints.string(),
                    .cause = "every checkpoint is damaged",
                    .fix = "restore one from a copy, or start afresh with --restart"});
}

bool holds_parameters(const Checkpoint& checkpoint, const std::vector<params::UnitSpec>& units) {
  std::map<std::string, std::vector<int64_t>> stored;
  std::map<std::string, std::vector<int64_t>> wanted;
  const params::SafetensorsFile weights(checkpoint.folder / kWeights);
  for (const auto& [name, entry] : weights.entries()) stored[name] = entry.shape;
  for (const auto& unit : units) {
    for (const auto& spec : unit) wanted[spec.name] = spec.shape;
  }
  return stored == wanted;
}

void load_checkpoint(const Checkpoint& checkpoint, Trainer& trainer) {
  const params::SafetensorsFile weights(checkpoint.folder / kWeights);
  trainer.model.store().fill([&](const params::ParameterSpec& spec, const at::Tensor& master) {
    weights.read(spec.name, master);
  });
  const params::SafetensorsFile state(checkpoint.folder / kOptimizer);
  for (const auto& [name, tensor] : trainer.optimizer.state()) state.read(name, tensor);
  trainer.position = checkpoint.position;
}

}  // namespace ingot::train
