// HellaSwag in two forms: the items' own text, and the text that lm-evaluation-harness makes of it.
#include <optional>

#include "tasks/choice_set.h"
#include "tasks/fields.h"
#include "text/jinja/strings.h"

namespace ingot::tasks {
namespace {

/// Takes out wikiHow's markup, such as "[step]".
std::string without_markup(std::string_view text) {
  const std::string titled = text::jinja::replace(text::jinja::strip(text), " [title]", ". ", -1);
  std::string kept;
  for (size_t at = 0; at < titled.size(); ++at) {
    const size_t end = titled[at] == '[' ? titled.find_first_of("]\n", at) : std::string::npos;
    if (end != std::string::npos && titled[end] == ']') {
      at = end;
    } else {
      kept += titled[at];
    }
  }
  return text::jinja::replace(kept, "  ", " ", -1);
}

Question original_form(const Json& item) {
  Question question{.context = text_field(item, {"ctx"}),
                    .choices = as_choices(require_field(item, {"endings"}), "endings")};
  question.label = as_index(require_field(item, {"label"}), std::ssize(question.choices));
  return question;
}

std::optional<Question> harness_form(const Json& item) {
  for (const char* name : {"activity_label", "ctx_a", "ctx_b"}) {
    if (find_field(item, {name}) == nullptr) return std::nullopt;
  }
  Question question = original_form(item);
  question.context =
      without_markup(text_field(item, {"activity_label"}) + ": " + text_field(item, {"ctx_a"}) +
                     " " + text::jinja::capitalize(text_field(item, {"ctx_b"})));
  for (std::string& choice : question.choices) choice = without_markup(choice);
  return question;
}

class HellaSwag final : public Task {
 public:
  explicit HellaSwag(const TaskInput& input) {
    std::string original_examples;
    std::string harness_examples;
    bool has_harness_form = true;
    input.for_each_example([&](const Json& item) {
      original_examples += original_form(item).solved();
      const auto question = harness_form(item);
      has_harness_form &= question.has_value();
      if (question) harness_examples += question->solved();
    });
    auto& original = forms_.emplace_back(*input.setting, ChoiceSet::Trailing::kContext,
                                         std::move(original_examples));
    ChoiceSet harness(*input.setting, ChoiceSet::Trailing::kChoice, std::move(harness_examples));
    input.for_each_item([&](const Json& item) {
      original.add(original_form(item));
      const auto question = has_harness_form ? harness_form(item) : std::nullopt;
      has_harness_form = question.has_value();
      if (question) harness.add(*question);
    });
    if (has_harness_form) forms_.push_back(std::move(harness));
  }

  Workload workload() const override {
    Workload all{.items = forms_.front().workload().items};
    for (const ChoiceSet& form : forms_) {
      all.tokens += form.workload().tokens;
      all.cut = std::max(all.cut, form.workload().cut);
    }
    return all;
  }

  TaskScore score(const model::Decoder& model, const ShareReport& report) const override {
    const auto judge = [&](size_t form) {
      return forms_[form].judge(model, [&](double share) {
        report((static_cast<double>(form) + share) / static_cast<double>(forms_.size()));
      });
    };
    TaskScore score;
    add_token_figures(judge(0), score);
    if (forms_.size() > 1) add_harness_figures(judge(1), score);
    return score;
  }

 private:
  std::vector<ChoiceSet> forms_;  // the original, and the harness's if the items have its fields
};

}  // namespace

std::unique_ptr<Task> make_hellaswag(const TaskInput& input) {
  return std::make_unique<HellaSwag>(input);
}

}  // namespace ingot::tasks
