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
#include "params/safetensors.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kGenerationFile = "generation_config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";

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
class WeightFiles {
 public:
  explicit WeightFiles(fs::path folder) : folder_(std::move(folder)) {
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

Json without_nulls(const Json& object) {
  Json kept = Json::object();
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null()) kept[name] = value;
  }
  return kept;
}

/// A source's own ids hold only with its own tokens. Left out, they would mean Llama's 1 and 2.
void set_special_ids(const ModelToSave& model, Json& fields) {
  if (!model.has_source_tokens) {
    for (const char* name : {"bos_token_id", "eos_token_id", "pad_token_id"}) fields.erase(name);
  }
  const text::Tokenizer* tokenizer = model.tokenizer;
  fields.emplace("bos_token_id", tokenizer != nullptr ? Json(tokenizer->bos()) : Json());
  fields.emplace("eos_token_id", tokenizer != nullptr ? Json(tokenizer->eos()) : Json());
}

const char* type_name(at::ScalarType type) {
  if (type == at::kFloat) return "float32";
  return type == at::kHalf ? "float16" : "bfloat16";
}

/// fp16 ends at 65504, far below the others.
void require_range(const std::string& name, const at::Tensor& weight, at::ScalarType type) {
  if (type != at::kHalf || weight.to(at::kHalf).isfinite().all().item<bool>()) return;
  throw InputError({.key = "checkpoint.export_dtype",
                    .cause = fmt::format("{} has values too large for fp16", name),
                    .fix = "run again with bf16 or fp32; the checkpoint is saved"});
}

Json fields_to_save(const ModelToSave& model) {
  const Family& family = family_named(model.config.arch);
  Json fields = model.source != nullptr ? model.source->fields() : Json::object();
  for (const auto* stale : {"_name_or_path", "transformers_version"}) fields.erase(stale);
  fields["architectures"] = {family.class_name};
  fields["model_type"] = family.model_type;
  ShapeConfig shape = model.config.shape;
  fields.update(config::to_json(config::Keys::of(shape).write()));

  // transformers 4 reads rope_theta, rope_scaling and torch_dtype; 5 reads rope_parameters and
  // dtype.
  Json rope{{"rope_type", "default"}};
  if (shape.rope_scaling) rope = fields["rope_scaling"] = without_nulls(fields["rope_scaling"]);
  rope["rope_theta"] = shape.rope_theta;
  fields["rope_parameters"] = rope;
  fields["dtype"] = fields["torch_dtype"] = type_name(model.type);

  set_special_ids(model, fields);
  return fields;
}

/// Null if there is nothing to say. A model that was trained on chats stops where a turn ends.
Json generation_fields_to_save(const ModelToSave& model) {
  Json fields = model.source != nullptr ? model.source->generation_fields() : Json();
  if (fields.is_null() && !model.chat) return fields;
  if (fields.is_null()) {
    // Once this file exists, transformers no longer looks for these in config.json.
    const Json config = fields_to_save(model);
    fields = {{"bos_token_id", config["bos_token_id"]}, {"eos_token_id", config["eos_token_id"]}};
  }
  set_special_ids(model, fields);
  if (!model.chat || !model.chat->end_of_turn) return fields;
  Json ends = Json::array({*model.chat->end_of_turn});
  for (const auto& id : fields["eos_token_id"]) {
    if (id != ends.front()) ends.push_back(id);
  }
  fields["eos_token_id"] = ends.size() == 1 ? ends.front() : ends;
  return fields;
}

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
  const WeightFiles files(path_);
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

void ModelFolder::load_weights(params::Store& store) const {
  const WeightFiles files(path_);
  store.fill([&](const params::ParameterSpec& spec, const at::Tensor& master) {
    const auto [file, name] = files.find(spec);
    file.read(name, master);
  });
}

void write_model_files(const fs::path& folder, const ModelToSave& model) {
  OutputFile(folder / kConfigFile).write(json_page(fields_to_save(model)));
  if (const Json fields = generation_fields_to_save(model); !fields.is_null()) {
    OutputFile(folder / kGenerationFile).write(json_page(fields));
  }
  if (const text::Tokenizer* tokenizer = model.tokenizer) {
    tokenizer->save_with_template(
        folder, model.chat ? model.chat->template_source : tokenizer->chat_template());
  }
}

void write_model(const fs::path& folder, const ModelToSave& model) {
  const auto weights = model.store->named_weights();
  for (const auto& [name, weight] : weights) require_range(name, weight, model.type);
  write_model_files(folder, model);
  params::write_safetensors(folder / kWeightsFile, weights, model.type);
}

void save_model(const fs::path& folder, const ModelToSave& model) {
  StagedFolder staged(folder);
  write_model(staged.path(), model);
  staged.commit();
}

void add_weights(const fs::path& folder, const fs::path& weights, at::ScalarType type) {
  Json fields = read_json_object(folder / kConfigFile);
  fields["dtype"] = fields["torch_dtype"] = type_name(type);
  write_file_atomically(folder / kConfigFile, json_page(fields));

  const params::SafetensorsFile source(weights);
  params::NamedTensors shapes;
  for (const auto& [name, entry] : source.entries()) {
    shapes.emplace_back(name, tensors::empty(entry.shape, at::kFloat, at::kMeta));
  }
  std::ranges::sort(shapes, {},
                    [&](const auto& each) { return source.entries().at(each.first).bytes.data(); });
  OutputFile file(folder / kWeightsFile);
  file.write(params::safetensors_header(shapes, type));
  for (const auto& [name, shape] : shapes) {
    const auto weight = tensors::empty(shape.sizes(), at::kFloat, at::kCPU);
    source.read(name, weight);
    require_range(name, weight, type);
    params::write_elements(file, weight, type);
  }
  file.sync();
}

}  // namespace ingot::model
