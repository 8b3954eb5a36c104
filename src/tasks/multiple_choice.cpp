// Items of a context or a question, choices and a label, in the shapes that ARC and MMLU have too.
#include <fmt/format.h>

#include <algorithm>

#include "data/formats/fields.h"
#include "tasks/choice_set.h"
#include "tasks/fields.h"
#include "text/characters.h"

namespace ingot::tasks {
namespace {

/// `names` are those that the item gives its choices, if it does.
int64_t right_choice(const Json& label, const std::vector<std::string>& choices,
                     const std::vector<std::string>& names) {
  const int64_t count = std::ssize(choices);
  if (!label.is_string() && names.empty()) return as_index(label, count);
  const std::string text = as_text(label, "label");
  if (!names.empty()) {
    const int64_t index = std::ranges::find(names, text) - names.begin();
    if (index < std::min(count, std::ssize(names))) return index;
    throw data::BadRow(fmt::format("the label {:.40} is not among choices.label", label.dump()),
                       "give the name of the right choice");
  }
  const int64_t quoted = std::ranges::find(choices, text) - choices.begin();
  int64_t named = text.size() == 1 && text[0] >= 'A' && text[0] <= 'Z' ? text[0] - 'A' : count;
  for (int64_t index = 0; index < count; ++index) {
    if (text == std::to_string(index)) named = index;
  }
  if (named >= count) return quoted < count ? quoted : as_index(label, count);
  if (quoted == count || choices[named] == text) return named;
  throw data::BadRow(
      fmt::format("the label {:.40} may mean choice {} or choice {}", label.dump(), named, quoted),
      "give the index of the right one as a number, without quotes");
}

/// AI2's files have {"question": {"stem": ..., "choices": ...}}.
Json with_plain_question(Json item) {
  if (const Json question = item.value("question", Json()); question.is_object()) {
    item["question"] = require_field(question, {"stem"});
    if (const Json* choices = find_field(question, {"choices"})) item["choices"] = *choices;
  }
  return item;
}

/// Turns a list of {"text": ..., "label": ...} into one such object of lists.
Json as_columns(const Json& listed) {
  if (!listed.is_array() || listed.empty() ||
      !std::all_of(listed.begin(), listed.end(), [](const Json& one) { return one.is_object(); }))
    return listed;
  const bool named = find_field(listed.front(), {"label"}) != nullptr;
  Json columns = Json::object();
  for (const Json& choice : listed) {
    columns["text"].push_back(require_field(choice, {"text"}));
    if (named) columns["label"].push_back(require_field(choice, {"label"}));
  }
  return columns;
}

Question multiple_choice_question(const Json& row) {
  const Json item = with_plain_question(row);
  const Json listed = as_columns(require_field(item, {"choices", "options"}));
  Question question{.context = text_field(item, {"context", "query", "question"}),
                    .choices = as_choices(
                        listed.is_object() ? require_field(listed, {"text"}) : listed, "choices")};
  const Json* names = listed.is_object() ? find_field(listed, {"label"}) : nullptr;
  question.label = right_choice(
      require_field(item, {"label", "answer", "answerKey", "gold"}), question.choices,
      names == nullptr ? std::vector<std::string>() : as_choices(*names, "choices.label"));

  if (find_field(item, {"question"}) != nullptr) {
    const Json* passage = find_field(item, {"context", "query"});
    question.context =
        fmt::format("{}Question: {}\nAnswer:", passage == nullptr ? "" : question.context + "\n",
                    text_field(item, {"question"}));
  }
  const auto is_spaced = [](const std::string& choice) { return text::leading_space(choice) > 0; };
  if (question.context.empty() || text::trailing_space(question.context) > 0 ||
      std::ranges::all_of(question.choices, is_spaced)) {
    question.joint.clear();
  }
  return question;
}

std::string solved_questions(const TaskInput& input) {
  std::string text;
  input.for_each_example(
      [&](const Json& item) { text += multiple_choice_question(item).solved(); });
  return text;
}

class MultipleChoice final : public Task {
 public:
  explicit MultipleChoice(const TaskInput& input)
      : questions_(*input.setting, ChoiceSet::Trailing::kChoice, solved_questions(input)) {
    input.for_each_item([&](const Json& item) { questions_.add(multiple_choice_question(item)); });
  }

  Workload workload() const override { return questions_.workload(); }

  TaskScore score(const model::Decoder& model, const ShareReport& report) const override {
    const auto verdicts = questions_.judge(model, report);
    TaskScore score;
    add_token_figures(verdicts, score);
    add_harness_figures(verdicts, score);
    return score;
  }

 private:
  ChoiceSet questions_;
};

}  // namespace

std::unique_ptr<Task> make_multiple_choice(const TaskInput& input) {
  return std::make_unique<MultipleChoice>(input);
}

}  // namespace ingot::tasks
