// Which files of a hub repository make a model.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "base/json.h"
#include "hub/remote.h"
#include "hub/snapshot.h"

namespace ingot::hub {
namespace {

constexpr const char* kModelConfig = "config.json";
constexpr const char* kWholeWeights = "model.safetensors";
constexpr const char* kWeightsIndex = "model.safetensors.index.json";

std::vector<std::string> ending_in(const Snapshot& snapshot, std::string_view suffix) {
  auto paths = snapshot.paths();
  std::erase_if(paths, [&](const std::string& path) { return !path.ends_with(suffix); });
  return paths;
}

/// Those of the best form that the repository has; none if it has no tokenizer.
std::vector<std::string> tokenizer_definition(const Snapshot& snapshot) {
  if (snapshot.lists("tokenizer.json")) return {"tokenizer.json"};
  for (const char* name : {"tokenizer.model", "spiece.model"}) {
    if (snapshot.lists(name)) return {name, "added_tokens.json"};
  }
  if (snapshot.lists("vocab.json")) return {"vocab.json", "merges.txt", "added_tokens.json"};
  return {};
}

[[noreturn]] void refuse_without_config(const Snapshot& snapshot) {
  if (snapshot.is_checkpoint()) {
    snapshot.refuse_lack(kModelConfig, "this is a checkpoint, not a model",
                         fmt::format("give {0} to checkpoint.from, eval or generate, or write its "
                                     "model with `ingot export {0} --out DIR`",
                                     snapshot.with_revision()));
  }
  if (snapshot.lists("adapter_config.json")) {
    snapshot.refuse_lack(kModelConfig, "this is an adapter, not a whole model",
                         "merge it into its base model with `peft`, and name that folder");
  }
  snapshot.refuse_lack(kModelConfig, "the repository has no config.json",
                       ending_in(snapshot, ".gguf").empty()
                           ? "name a repository that `transformers` saved"
                           : "GGUF is not read: name the model that this was converted from");
}

bool needs_weights(Want want) { return want == Want::kWeightsLater || want == Want::kWholeModel; }

/// It is never run, but travels with what is saved from the model.
bool is_model_code(const std::string& path) {
  return path.starts_with("raven_") || path.starts_with("modeling_") ||
         path.starts_with("configuration_");
}

void require_weights(const Snapshot& snapshot) {
  if (snapshot.lists(kWholeWeights) || snapshot.lists(kWeightsIndex)) return;
  for (const char* suffix : {".bin", ".pt", ".pth", ".ckpt"}) {
    const auto pickles = ending_in(snapshot, suffix);
    if (pickles.empty()) continue;
    snapshot.refuse_lack(
        kWholeWeights,
        fmt::format("it has only pickled weights ({}), which can run code and are not read",
                    pickles.front()),
        "if a pull request of the repository adds safetensors, name it with @refs/pr/N; or load "
        "the model with transformers, whose save_pretrained writes safetensors");
  }
  snapshot.refuse_lack(
      kWholeWeights, "the repository has no model.safetensors, whole or in shards",
      "use a revision or a copy with safetensors weights, or model.config for fresh ones");
}

void fetch_weights(const Snapshot& snapshot) {
  if (snapshot.lists(kWholeWeights)) return snapshot.fetch({kWholeWeights});
  snapshot.fetch({kWeightsIndex});
  std::vector<std::string> shards;
  const Json index = read_json_object(snapshot.folder() / kWeightsIndex);
  for (const auto& shard : index.value("weight_map", Json())) {
    // No listed path leads out of the folder.
    if (!shard.is_string() || !snapshot.lists(shard)) {
      snapshot.refuse_lack(shard.dump(),
                           fmt::format("its index names {}, which it lacks", shard.dump()),
                           "use another revision");
    }
    shards.push_back(shard);
  }
  snapshot.fetch(shards);
}

fs::path lasting_download(const std::string& url) {
  static std::mutex mutex;
  static std::vector<Lease> leases;
  const Remote remote({default_cache_folder() / "downloads", Cache::kNoLimit}, 600);
  const auto listing = remote.list(url);
  if (listing.files.size() > 1) {
    throw InputError({.place = redacted(url),
                      .cause = fmt::format("this names {} files", listing.files.size()),
                      .fix = "name one"});
  }
  const auto lease = remote.fetch(listing.files.front());
  const std::scoped_lock lock(mutex);
  return *leases.emplace_back(lease);
}

}  // namespace

bool names_hub_model(std::string_view source) {
  const auto suffix = fs::path(source).extension();
  if (source.ends_with('/') || suffix == ".json" || suffix == ".model" ||
      suffix == ".safetensors") {
    return false;
  }
  return RepositoryName::take(RepositoryName::Kind::kModel, source) && source.empty();
}

fs::path resolve_model(const std::string& source, Want want) {
  const auto name = model_on_hub(source);
  if (!name) return source;
  const Snapshot snapshot(source, *name, needs_weights(want));

  auto files = tokenizer_definition(snapshot);
  if (want == Want::kTokenizer && files.empty()) {
    snapshot.refuse_lack("tokenizer.json",
                         "the repository has no tokenizer.json or tokenizer.model",
                         "name a repository that `transformers` saved");
  }
  files.insert(files.end(), {"tokenizer_config.json", "special_tokens_map.json",
                             "chat_template.jinja", kModelConfig});
  if (want != Want::kTokenizer) {
    if (!snapshot.lists(kModelConfig)) refuse_without_config(snapshot);
    files.emplace_back("generation_config.json");
    for (const auto& path : ending_in(snapshot, ".py")) {
      if (is_model_code(path)) files.push_back(path);
    }
  }
  if (needs_weights(want)) require_weights(snapshot);
  snapshot.fetch(files);
  if (want == Want::kWholeModel) fetch_weights(snapshot);
  return snapshot.folder();
}

std::string pin_model(const std::string& source, Want want) {
  const auto name = model_on_hub(source);
  return name && !name->is_fixed() ? Snapshot(source, *name, needs_weights(want)).pinned() : source;
}

fs::path resolve_file(const std::string& source, std::span<const std::string> suffixes) {
  if (is_remote(source)) return lasting_download(source);
  const bool has_suffix = std::ranges::any_of(
      suffixes, [&](const std::string& suffix) { return source.ends_with(suffix); });
  const auto name = has_suffix ? std::nullopt : model_on_hub(source);
  if (!name) return source;
  const Snapshot snapshot(source, *name);
  for (const auto& suffix : suffixes) {
    const auto found = ending_in(snapshot, suffix);
    if (found.empty()) continue;
    if (found.size() > 1) {
      throw InputError(
          {.place = source,
           .cause = fmt::format("it has several such files: {}", fmt::join(found, ", ")),
           .fix = "give the URL of one"});
    }
    snapshot.fetch(found);
    return snapshot.folder() / found.front();
  }
  const auto kinds = fmt::format("{} file", fmt::join(suffixes, " or "));
  snapshot.refuse_lack(kinds, "the repository has no " + kinds, "check the name and the revision");
}

}  // namespace ingot::hub
