#include "model/folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/console.h"
#include "base/error.h"
#include "config/settings.h"
#include "hub/remote.h"
#include "model/family.h"
#include "model/folder_files.h"
#include "params/safetensors.h"

namespace ingot::model {
namespace {

fs::path find_config(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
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

/// One safetensors file, or the shards that an index lists.
class ParameterFiles {
 public:
  explicit ParameterFiles(fs::path folder) : folder_(std::move(folder)) {
    for (const auto& name : file_names()) {
      const auto file = std::make_shared<params::SafetensorsFile>(folder_ / name);
      for (const auto& [tensor, entry] : file->entries()) files_[tensor] = file;
    }
  }

  /// The file and the name under which a parameter is stored.
  std::pair<const params::SafetensorsFile&, std::string> find(
      const params::ParameterSpec& spec) const {
    for (const auto& name : {spec.name, spec.tied_name}) {
      if (files_.contains(name)) return {*files_.at(name), name};
    }
    throw InputError({
        .place = folder_.string(),
        .cause = fmt::format("the weights have no tensor {}", spec.name),
        .fix = spec.role == params::Role::kHead
                   ? "if the head is the embedding, set tie_word_embeddings to true"
                   : "make config.json and the model.* keys agree with the weights",
    });
  }

  /// Tensors that no parameter takes. A tied head may be stored twice, and old files hold buffers.
  std::set<std::string> left_over(const std::vector<params::UnitSpec>& units) const {
    std::set<std::string> names;
    for (const auto& [name, file] : files_) {
      if (!name.ends_with("inv_freq")) names.insert(name);
    }
    for (const auto& unit : units) {
      for (const auto& spec : unit) {
        const auto stored = find(spec).second;
        names.erase(stored);
        if (names.contains(spec.tied_name) && bytes(spec.tied_name) == bytes(stored)) {
          names.erase(spec.tied_name);
        }
      }
    }
    return names;
  }

 private:
  std::string_view bytes(const std::string& name) const {
    return files_.at(name)->entries().at(name).bytes;
  }

  std::set<std::string> file_names() const {
    if (fs::exists(folder_ / kWeightsFile)) return {kWeightsFile};
    if (!fs::exists(folder_ / kIndexFile)) {
      throw InputError({
          .place = (folder_ / kWeightsFile).string(),
          .cause = "no such file",
          .fix = "save the model as safetensors (pickled .bin weights are not read), or use "
                 "model.config for fresh weights",
      });
    }
    std::set<std::string> names;
    for (const auto& name : read_json_object(folder_ / kIndexFile).value("weight_map", Json())) {
      if (name.is_string()) names.insert(name.get<std::string>());
    }
    return names;
  }

  fs::path folder_;
  std::map<std::string, std::shared_ptr<params::SafetensorsFile>> files_;
};

}  // namespace

ModelFolder::ModelFolder(const fs::path& path, bool weights) {
  const auto local =
      hub::resolve_model(path, weights ? hub::Want::kWholeModel : hub::Want::kConfigAndTokenizer);
  config_file_ = find_config(local);
  fields_ = read_json_object(config_file_);
  path_ = config_file_.has_parent_path() ? config_file_.parent_path() : ".";
  name_ = local == path ? absolute_path(path_) : path;
  if (fs::exists(path_ / kGenerationFile))
    generation_fields_ = read_json_object(path_ / kGenerationFile);
}

ModelConfig ModelFolder::config() const {
  const Json type = fields_.value("model_type", Json());
  const Family* family = type.is_string() ? family_of_type(type.get<std::string>()) : nullptr;
  if (family == nullptr) {
    throw InputError({
        .place = config_file_.string(),
        .key = "model_type",
        .cause = fmt::format("ingot has no family {}", type.dump()),
        .fix = fmt::format("use a model of the family {}", config::alternatives(family_names())),
    });
  }
  ModelConfig model{.arch = family->arch};
  const auto keys = config::Keys::of(model.shape);
  Json known = family->absent_fields;
  for (const auto& key : keys.list()) {
    if (!fields_.value(key.name, Json()).is_null()) known[key.name] = fields_[key.name];
  }
  keys.read(config::from_json(known, config_file_.string()));
  model.shape.unify_rope();
  return model;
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

void ModelFolder::check_weights(const std::vector<params::UnitSpec>& units) const {
  const ParameterFiles files(path_);
  for (const auto& unit : units) {
    for (const auto& spec : unit) {
      const auto [file, name] = files.find(spec);
      file.require(name, spec.shape);
    }
  }
  if (const auto unused = files.left_over(units); !unused.empty()) {
    console::warn(fmt::format("{}: the model does not use {} of the stored tensors, such as {}",
                              path_.string(), unused.size(), *unused.begin()));
  }
}

void ModelFolder::load_weights(const params::Store& store) const {
  const ParameterFiles files(path_);
  store.fill([&](const params::Parameter& parameter) {
    const auto [file, name] = files.find(parameter.spec);
    file.read(name, parameter.first, parameter.kept.master);
  });
}

}  // namespace ingot::model
