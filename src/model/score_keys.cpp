#include "model/score_keys.h"

#include <fmt/format.h>

#include "base/error.h"
#include "config/changes.h"
#include "config/settings.h"
#include "ingot/ingot.h"

namespace ingot::model {
namespace {

const extend::Instance& score_change_named(const ScoreKeys& keys, Problem where) {
  if (const auto* found = keys.added.find(keys.name.value())) return *found;
  where.cause = fmt::format("the attention scores have the change {:?}, which this program lacks",
                            *keys.name);
  where.fix = "use the program that adds it; see docs/extending.md";
  throw InputError(std::move(where));
}

Json values_of_change(const ScoreKeys& keys) {
  if (!keys.name) return nullptr;
  extend::Instance change = score_change_named(keys, {.key = "model.score_change"});
  return config::to_json(config::Keys::of(change).write());
}

}  // namespace

void ScoreKeys::describe(config::Keys& key) {
  config::Key& choice = key(
      "score_change", name,
      "A change to the attention scores, of those that a program built on ingot's library adds.");
  if (!added.all.empty()) choice.one_of(added.names());
  added.describe(key);
}

std::shared_ptr<const ScoreChange> ScoreKeys::chosen() const {
  if (!name) return nullptr;
  return std::static_pointer_cast<const ScoreChange>(
      score_change_named(*this, {.key = "model.score_change"}).snapshot());
}

void ScoreKeys::warn_of_idle_keys(ScoreKeys before) const {
  for (const auto& key : config::changed_keys(added, std::move(before.added))) {
    const std::string owner = config::split_path(key).front();
    if (owner != name) config::warn_idle("model." + key, "model.score_change is not " + owner);
  }
}

void ScoreKeys::mark(Json& fields) const {
  if (!name) return;
  for (Json* word : {&fields.at("model_type"), &fields.at("architectures").at(0)}) {
    *word = word->get<std::string>() + "+" + *name;
  }
  fields[kScoreChangeField] = values_of_change(*this);
}

ScoreKeys ScoreKeys::unmark(Json& fields, const std::string& place) {
  ScoreKeys keys;
  const Json type = fields.value("model_type", Json());
  const std::string word = type.is_string() ? type.get<std::string>() : "";
  const size_t plus = word.find('+');
  if (plus == std::string::npos) return keys;
  keys.name = word.substr(plus + 1);
  score_change_named(keys, {.place = place, .key = "model_type"});
  config::Keys declared;
  for (auto& change : keys.added.all) {
    if (change.name() == keys.name) declared.section(kScoreChangeField, change);
  }
  if (const Json values = fields.value(kScoreChangeField, Json()); !values.empty()) {
    declared.read(config::from_json({{kScoreChangeField, values}}, place));
  }
  fields["model_type"] = word.substr(0, plus);
  fields.erase(kScoreChangeField);
  return keys;
}

bool ScoreKeys::computes_as(const ScoreKeys& other) const {
  return name == other.name && values_of_change(*this) == values_of_change(other);
}

}  // namespace ingot::model

void ingot::detail::add_score_change(const std::string& name, const ScoreChange& defaults,
                                     CopyExtension copy) {
  extend::added_score_changes().all.emplace_back(name, defaults, copy);
}
