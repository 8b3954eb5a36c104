#pragma once

#include <memory>
#include <vector>

#include "base/json.h"
#include "data/chat_style.h"
#include "model/model_config.h"
#include "params/store.h"
#include "text/tokenizer.h"

// Models in Hugging Face's layout: config.json, safetensors, and a tokenizer.
namespace ingot::model {

class ModelFolder {
 public:
  /// `path` is the folder, its weights file, a config under any name, a run with a finished
  /// model, or a hub id. Without `weights`, those of a hub model are not downloaded.
  explicit ModelFolder(const fs::path& path, bool weights = true);

  /// What finds it again: its hub id, or its absolute path.
  const std::string& name() const { return name_; }
  const fs::path& path() const { return path_; }
  const Json& fields() const { return fields_; }
  /// generation_config.json; null if there is none.
  const Json& generation_fields() const { return generation_fields_; }

  /// The family and shape that config.json describes.
  ModelConfig config() const;

  /// Whether config.json gives the weights this type.
  bool has_type(at::ScalarType type) const;

  /// The ids that end a text, by config.json and generation_config.json.
  std::vector<text::TokenId> end_ids() const;

  /// An InputError unless the files hold all of these tensors. Warns of tensors left over.
  void check_weights(const std::vector<params::UnitSpec>& units) const;
  void load_weights(params::Store& store) const;

 private:
  std::string name_;
  fs::path path_;
  fs::path config_file_;
  Json fields_;
  Json generation_fields_;
};

struct ModelToSave {
  const ModelConfig& config;
  const params::Store* store;  // may be null if no weights are written
  at::ScalarType type;
  const text::Tokenizer* tokenizer;     // may be null
  const ModelFolder* source;            // whose other fields carry over; may be null
  bool has_source_tokens;               // so that its special ids carry over too
  std::optional<data::ChatStyle> chat;  // of the chats that it was trained on
};

/// Writes a folder that `transformers` loads, whole or not at all.
void save_model(const fs::path& folder, const ModelToSave& model);
/// The same into a folder that exists, for a caller who stages it.
void write_model(const fs::path& folder, const ModelToSave& model);

/// The same in two parts: all but the weights, and later the weights of a safetensors file.
void write_model_files(const fs::path& folder, const ModelToSave& model);
void add_weights(const fs::path& folder, const fs::path& weights, at::ScalarType type);

}  // namespace ingot::model
