#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "extend/instances.h"

namespace ingot {
class ScoreChange;
}

namespace ingot::model {

/// The field of config.json that holds the keys of a model's change.
inline constexpr const char* kScoreChangeField = "score_change";

/// Which of the program's changes to the attention scores a model has, and the keys of each.
struct ScoreKeys {
  std::optional<std::string> name;
  extend::Instances added = extend::added_score_changes();

  void describe(config::Keys& key);

  /// Null if there is none; an InputError if the program lacks it.
  std::shared_ptr<const ScoreChange> chosen() const;
  /// Of the keys of the other changes, where they differ from `before`.
  void warn_of_idle_keys(ScoreKeys before) const;

  /// Records the change in a config.json. Its type becomes `llama+NAME`, so that a reader which
  /// lacks the change refuses the model.
  void mark(Json& fields) const;
  /// The inverse, and an InputError if the program lacks the change.
  static ScoreKeys unmark(Json& fields, const std::string& place);
  /// Whether both change the scores alike.
  bool computes_as(const ScoreKeys& other) const;
};

}  // namespace ingot::model
