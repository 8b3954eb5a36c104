#include "model/folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/console.h"
#include "base/error.h"
#include "hub/remote.h"
#include "model/family.h"
#include "model/folder_files.h"
#include "model/stored_place.h"

namespace ingot::model {
namespace {

fs::path find_config(const fs::path& path) {
  if (!is_there(path)) {
    throw InputError({.place = path.string(),
                      .cause = "no such model folder",
                      .fix = "check the path, or give a hub id as OWNER/NAME"});
  }
  if (path.filename() == kWeightsFile || path.filename() == kIndexFile)
    return path.parent_path() / kConfigFile;
  if (path.extension() == ".json" && !fs::is_directory(path)) return path;
  for (const auto& folder : {path, path / "model"}) {
    if (fs::exists(folder / kConfigFile)) return folder / kConfigFile;
  }
  throw InputError({.place = path.string(),
                    .cause = "this is not a folder with a config.json",
                    .fix = "name a Hugging Face model folder, or a run that has finished"});
}

[[noreturn]] void refuse_absent(const WeightFiles& files, const params::ParameterSpec& spec) {
  throw InputError({
      .place = files.folder().string(),
      .cause = fmt::format("the weights have no tensor {}", spec.name),
      .fix = spec.role == params::Role::kHead
                 ? "if the head is the embedding, set tie_word_embeddings to true"
                 : "make config.json and the model.* keys agree with the weights",
  });
}

/// Some files hold tables that follow from the config.
bool is_buffer(const std::string& name) {
  return std::ranges::any_of(std::array{"inv_freq", "freqs_cis", ".attn.bias", ".attn.masked_bias"},
                             [&](const char* end) { return name.ends_with(end); });
}

/// A published recurrent model names the same class for all kinds.
std::string block_of(const fs::path& folder, const Json& fields) {
  if (!fs::exists(folder / kWeightsFile) && !fs::exists(folder / kIndexFile)) {
    return fields.contains("rope_theta") || fields.contains("rope_parameters") ? "llama"
                                                                               : "sandwich";
  }
  const WeightFiles files(folder);
  if (files.has("transformer.core_block.0.norm_4.weight")) return "sandwich";
  return files.has("transformer.core_block.0.attn.q_norm.weight") ? "olmo2" : "llama";
}

}  // namespace

ModelFolder::ModelFolder(const fs::path& path, bool weights) {
  const auto local =
      hub::resolve_model(path, weights ? hub::Want::kWholeModel : hub::Want::kConfigAndTokenizer);
  has_fetched_weights_ = weights || local == path;
  config_file_ = find_config(local);
  fields_ = read_json_object(config_file_);
  path_ = config_file_.has_parent_path() ? config_file_.parent_path() : ".";
  name_ = local == path ? absolute_path(path_) : path;
  if (fs::exists(path_ / kGenerationFile))
    generation_fields_ = read_json_object(path_ / kGenerationFile);
}

ModelFolder ModelFolder::with_weights_later(const fs::path& path) {
  hub::resolve_model(path, hub::Want::kWeightsLater);
  return ModelFolder(path, /*weights=*/false);
}

ModelFolder ModelFolder::copy_of(const fs::path& files, std::string name) {
  const auto copy = std::make_shared<const TemporaryFolder>();
  fs::copy(files, copy->path(), fs::copy_options::recursive);
  ModelFolder folder(copy->path());
  folder.name_ = std::move(name);
  folder.copy_ = copy;
  return folder;
}

void ModelFolder::fetch_weights() {
  if (!has_fetched_weights_) hub::resolve_model(name_, hub::Want::kWholeModel);
  has_fetched_weights_ = true;
}

bool ModelFolder::hides_block(const Json& fields) {
  return fields.value("model_type", Json()) == family_named("recurrent").model_type &&
         !fields.contains("block");
}

std::string ModelFolder::settle_block(const std::optional<std::string>& known) {
  return block_.emplace(known ? *known : block_of(path_, fields_));
}

ModelConfig ModelFolder::config(FamilyChoice choice) const {
  Json fields = fields_;
  if (hides_block()) fields["block"] = block_ ? *block_ : block_of(path_, fields);
  return read_config_fields(fields, config_file_.string(), std::move(choice));
}

void ModelFolder::warn_of_options() const {
  const std::string arch = config({.has_fresh_weights = true}).arch;
  const Family& family = family_named(arch);
  for (const auto& name : fields_beyond_class(fields_, family)) {
    console::warn(
        fmt::format("{}: ingot applies {}, which {} ignores; remove the field to compute the same",
                    config_file_.string(), name, family.class_name));
  }
}

bool ModelFolder::has_type(at::ScalarType type) const {
  return fields_.value("dtype", Json()) == type_name(type);
}

std::vector<text::TokenId> ModelFolder::end_ids() const {
  std::vector<text::TokenId> ids;
  for (const Json* source : {&fields_, &generation_fields_}) {
    if (!source->contains("eos_token_id")) continue;
    // Iterating over a single number visits that number.
    for (const auto& id : source->at("eos_token_id")) {
      if (id.is_number_integer()) ids.push_back(id.get<text::TokenId>());
    }
  }
  return ids;
}

std::vector<std::string> ModelFolder::check_weights(const std::vector<params::UnitSpec>& units,
                                                    const params::Names& may_lack) const {
  const WeightFiles files(path_);
  std::vector<std::string> absent;
  params::Names used;
  for (const auto& unit : units) {
    for (const auto& spec : unit) {
      const auto place = stored_place(files, spec);
      if (!place) {
        if (!may_lack.contains(spec.name)) refuse_absent(files, spec);
        absent.push_back(spec.name);
        continue;
      }
      files.file(place->name).require(place->name, place->shape);
      used.insert(place->name);
      // A tied head may be stored twice.
      if (files.has(spec.tied_name) &&
          files.entry(spec.tied_name).bytes == files.entry(place->name).bytes) {
        used.insert(spec.tied_name);
      }
    }
  }
  auto unused = files.names();
  std::erase_if(unused,
                [&](const std::string& name) { return used.contains(name) || is_buffer(name); });
  if (!unused.empty()) {
    console::warn(fmt::format("{}: the model does not use {} of the stored tensors, such as {}",
                              path_.string(), unused.size(), unused.front()));
  }
  return absent;
}

void ModelFolder::load_weights(const params::Store& store, uint64_t seed) const {
  const WeightFiles files(path_);
  store.fill([&](const params::Parameter& parameter) {
    if (const auto place = stored_place(files, parameter.spec)) {
      parameter.slice(place->name, parameter.kept.master)
          .fill([&](int64_t start, const at::Tensor& window) {
            files.file(place->name).read(place->name, place->first + start, window);
          });
    } else {
      params::Store::draw(parameter, seed);
    }
  });
}

}  // namespace ingot::model
