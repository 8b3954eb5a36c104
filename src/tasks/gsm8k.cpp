// Questions whose answer is a number: the model writes a solution, and its number must be that one.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/console.h"
#include "config/changes.h"
#include "config/settings.h"
#include "data/formats/fields.h"
#include "model/decoder.h"
#include "params/tensors.h"
#include "tasks/completion.h"
#include "tasks/fields.h"
#include "tasks/numbers.h"
#include "text/chat.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kQuestionMark = "Question:";

std::string right_number(const Json& item) {
  const std::string answer = text_field(item, {"answer"});
  const std::string_view result = stated_result(answer);
  if (auto number = sole_number(result)) return *number;
  throw data::BadRow(fmt::format("the answer gives no number: {:.40}", Json(result).dump()),
                     "end it with a line such as \"#### 18\", or give only the number; write a "
                     "fraction in decimals");
}

/// Puts a question after the solved ones, as plain text or as a chat.
class Prompter {
 public:
  explicit Prompter(const TaskInput& input) : tokenizer_(input.setting->tokenizer) {
    const data::DataConfig& data = input.setting->data;
    if (input.config.chat.value_or(input.setting->trains_on_chats || data.chat_template ||
                                   !tokenizer_->chat_template().empty())) {
      format_.emplace(tokenizer_, data.chat_template, config::to_json(data.chat_variables.map));
    }
    if (const auto& system = input.config.system) {
      messages_.push_back(turn("system", *system));
      if (!format_) config::warn_idle(input.key + ".system", "the questions are not chats");
    }
    input.for_each_example([&](const Json& item) {
      const auto question = text_field(item, {"question"});
      const auto answer = text_field(item, {"answer"});
      text_ += fmt::format("{} {}\n\n", as_plain_text(question), answer);
      messages_.push_back(turn("user", question));
      messages_.push_back(turn("assistant", answer));
    });
  }

  bool chats() const { return format_.has_value(); }

  std::vector<text::TokenId> prompt(const std::string& question) const {
    if (!format_) return encode_prompt(*tokenizer_, text_ + as_plain_text(question));
    Json messages = messages_;
    messages.push_back(turn("user", question));
    try {
      return format_->tokenize(messages, nullptr, /*add_generation_prompt=*/true);
    } catch (const text::ChatError& error) {
      throw data::BadRow(error.what(), "change the task's `system`, or set its `chat` to false");
    }
  }

  /// A model that goes on to make up the next question has ended its answer.
  void set_ends(CompletionOptions& options) const {
    options.text = {.drops_first_space = format_ && tokenizer_->strips_first_space(),
                    .end = std::string(format_ ? format_->end_marker() : kQuestionMark)};
    if (const auto id = format_ ? format_->end_of_turn() : std::nullopt)
      options.end_ids.push_back(*id);
  }

 private:
  static Json turn(const char* role, const std::string& text) {
    return {{"role", role}, {"content", text}};
  }
  static std::string as_plain_text(const std::string& question) {
    return fmt::format("{} {}\nAnswer:", kQuestionMark, question);
  }

  std::shared_ptr<const text::Tokenizer> tokenizer_;
  std::optional<text::ChatFormat> format_;
  std::string text_;
  Json messages_ = Json::array();
};

class Gsm8k final : public Task {
 public:
  explicit Gsm8k(const TaskInput& input)
      : tokenizer_(input.setting->tokenizer),
        options_{.max_tokens = input.config.max_tokens,
                 .window = input.setting->window,
                 .batch_size = input.config.batch_size,
                 .end_ids = input.setting->end_ids} {
    const Prompter prompter(input);
    prompter.set_ends(options_);
    workload_.chats = prompter.chats();
    workload_.manner = prompter.chats() ? "as chats" : "as plain text";
    input.for_each_item([&](const Json& item) {
      auto prompt = prompter.prompt(text_field(item, {"question"}));
      numbers_.push_back(right_number(item));
      add(std::move(prompt));
    });
    workload_.items = std::ssize(prompts_);
    // The last token of a prompt is read with the rest of its item, for its logits.
    if (!options_.prefix.empty()) options_.prefix.pop_back();
    workload_.tokens -= (workload_.items - workload_.cut) * std::ssize(options_.prefix);
    workload_.tokens += std::ssize(options_.prefix);
  }

  Workload workload() const override { return workload_; }

  TaskScore score(const model::Decoder& model, const ShareReport& report) const override {
    const auto completions = complete_greedily(model, *tokenizer_, prompts_, options_, report);
    TaskScore score;
    enum Count { kRight, kStrictlyRight, kStopped };
    std::array<double, 3> counts{};
    for (size_t index = 0; index < completions.size(); ++index) {
      Json& detail = score.details.emplace_back();
      if (!completions[index]) continue;
      const auto& [text, stopped] = *completions[index];
      const auto marked = marked_number(text);
      const auto number = marked ? marked : last_number(text);
      counts[kRight] += number == numbers_[index] ? 1 : 0;
      counts[kStrictlyRight] += marked == numbers_[index] ? 1 : 0;
      counts[kStopped] += stopped ? 1 : 0;
      detail = {{"label", numbers_[index]},
                {"number", number ? Json(*number) : Json()},
                {"stopped", stopped},
                {"text", text}};
    }
    const auto sums = tensors::from_values<double>(counts, at::kCPU);
    model.store().options().groups.data->all_reduce(sums, parallel::Reduction::kSum).wait();
    const auto share = [&](Count count) {
      return sums[count].item<double>() / static_cast<double>(prompts_.size());
    };
    score.figures = {{"items", prompts_.size()},
                     {"accuracy", share(kRight)},
                     {"strict_accuracy", share(kStrictlyRight)},
                     {"stopped", share(kStopped)}};
    return score;
  }

 private:
  /// The answer is left room for max_tokens, or for half the window if that is less.
  void add(std::vector<text::TokenId> prompt) {
    if (prompt.empty()) {
      throw data::BadRow("the chat template makes no text of this question",
                         "set the task's `chat` to false");
    }
    const int64_t room = options_.window - std::min(options_.max_tokens - 1, options_.window / 2);
    auto& prefix = options_.prefix;
    if (std::ssize(prompt) > room) {
      prompt.erase(prompt.begin(), prompt.end() - room);
      ++workload_.cut;
    } else if (std::ssize(prompts_) == workload_.cut) {
      prefix = prompt;
    } else {
      prefix.erase(std::ranges::mismatch(prefix, prompt).in1, prefix.end());
    }
    workload_.tokens += std::min(std::ssize(prompt) + options_.max_tokens, options_.window);
    prompts_.push_back(std::move(prompt));
  }

  std::shared_ptr<const text::Tokenizer> tokenizer_;
  CompletionOptions options_;
  std::vector<std::vector<text::TokenId>> prompts_;
  std::vector<std::string> numbers_;
  Workload workload_;
};

}  // namespace

std::unique_ptr<Task> make_gsm8k(const TaskInput& input) { return std::make_unique<Gsm8k>(input); }

}  // namespace ingot::tasks
