#include "model/save.h"

#include "model/folder_files.h"
#include "model/model_code.h"

namespace ingot::model {
namespace {

/// A source's own ids hold only with its own tokens. Left out, they would mean Llama's 1 and 2.
void set_special_ids(const ModelToSave& model, Json& fields) {
  if (!model.has_source_tokens) {
    for (const char* name : {"bos_token_id", "eos_token_id", "pad_token_id"}) fields.erase(name);
  }
  const text::Tokenizer* tokenizer = model.tokenizer;
  fields.emplace("bos_token_id", tokenizer != nullptr ? Json(tokenizer->bos()) : Json());
  fields.emplace("eos_token_id", tokenizer != nullptr ? Json(tokenizer->eos()) : Json());
}

Json fields_to_save(const ModelToSave& model) {
  Json fields = write_config_fields(
      model.config, model.source != nullptr ? model.source->fields() : Json::object());
  // transformers 4 reads the second.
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
  Json config = fields_to_save(model);
  write_model_code(folder, config);
  if (model.source != nullptr && model.config.is_recurrent() &&
      model.source->config({.has_fresh_weights = true}).shape.loop.block ==
          model.config.shape.loop.block)
    carry_published_code(model.source->path(), folder, config);
  OutputFile(folder / kConfigFile).write(json_page(config));
  if (const Json fields = generation_fields_to_save(model); !fields.is_null()) {
    OutputFile(folder / kGenerationFile).write(json_page(fields));
  }
  if (const text::Tokenizer* tokenizer = model.tokenizer) {
    tokenizer->save_with_template(
        folder, model.chat ? model.chat->template_source : tokenizer->chat_template());
  }
}

}  // namespace ingot::model
