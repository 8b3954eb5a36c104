#include "model/save.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "config/settings.h"
#include "model/family.h"
#include "model/folder_files.h"
#include "params/safetensors.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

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

WeightWriter::WeightWriter(const fs::path& folder,
                           const std::vector<params::ParameterSpec>& tensors, at::ScalarType type)
    : file_(folder / kWeightsFile), type_(type) {
  Json fields = read_json_object(folder / kConfigFile);
  fields["dtype"] = fields["torch_dtype"] = type_name(type);
  OutputFile(folder / kConfigFile).write(json_page(fields));
  params::NamedTensors shapes;
  for (const auto& spec : tensors)
    shapes.emplace_back(spec.name, tensors::empty(spec.shape, type, at::kMeta));
  file_.write(params::safetensors_header(shapes));
}

void WeightWriter::append(const params::ParameterSpec& tensor, const at::Tensor& values) {
  const auto folded =
      tensor.export_scale == 1 ? values : values.to(at::kFloat) * tensor.export_scale;
  require_range(tensor.name, folded, type_);
  const auto host = folded.to(at::kCPU, type_);
  file_.write({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
}

std::vector<params::Range> pieces_of(const params::ParameterSpec& tensor) {
  constexpr int64_t kPiece = int64_t{1} << 20;
  std::vector<params::Range> pieces;
  for (int64_t first = 0; first < tensor.size(); first += kPiece) {
    pieces.push_back({first, std::min(kPiece, tensor.size() - first)});
  }
  return pieces;
}

}  // namespace ingot::model
