#pragma once

#include <memory>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "model/config_fields.h"
#include "params/store.h"
#include "text/tokenizer.h"

// Models in Hugging Face's layout: config.json, safetensors, and a tokenizer.
namespace ingot::model {

class ModelFolder {
 public:
  /// `path` is the folder, its weights file, a config under any name, a run with a finished
  /// model, or a hub id. Without `weights`, those of a hub model are not downloaded.
  explicit ModelFolder(const fs::path& path, bool weights = true);
  /// A hub model must have weights, but they stay there until `fetch_weights`.
  static ModelFolder with_weights_later(const fs::path& path);
  /// A copy of the folder `files`, which stands in for the model of that `name`.
  static ModelFolder copy_of(const fs::path& files, std::string name);

  /// What finds it again: its hub id, or its absolute path.
  const std::string& name() const { return name_; }
  const fs::path& path() const { return path_; }
  /// False only for a hub model that was opened without them.
  bool has_fetched_weights() const { return has_fetched_weights_; }
  void fetch_weights();
  const Json& fields() const { return fields_; }
  /// generation_config.json; null if there is none.
  const Json& generation_fields() const { return generation_fields_; }

  /// The family and shape that config.json describes.
  ModelConfig config(FamilyChoice choice = {}) const;

  /// Whether only the tensors tell the kind of block, as in a published recurrent model.
  static bool hides_block(const Json& fields);
  bool hides_block() const { return hides_block(fields_); }
  /// Settles that kind: as `known`, or else by the weights that are here. Returns it.
  std::string settle_block(const std::optional<std::string>& known);

  /// Warns if config.json has block options that its class in transformers ignores.
  void warn_of_options() const;

  /// Whether config.json gives the weights this type.
  bool has_type(at::ScalarType type) const;

  /// The ids that end a text, by config.json and generation_config.json.
  std::vector<text::TokenId> end_ids() const;

  /// An InputError unless the files hold all of these tensors, but for those that they `may_lack`,
  /// of which it returns the absent ones. Warns of tensors left over.
  std::vector<std::string> check_weights(const std::vector<params::UnitSpec>& units,
                                         const params::Names& may_lack = {}) const;
  /// Those that the files lack are drawn from `seed`.
  void load_weights(const params::Store& store, uint64_t seed = 0) const;

 private:
  std::string name_;
  fs::path path_;
  bool has_fetched_weights_;
  fs::path config_file_;
  Json fields_;
  Json generation_fields_;
  std::optional<std::string> block_;
  std::shared_ptr<const TemporaryFolder> copy_;
};

}  // namespace ingot::model
