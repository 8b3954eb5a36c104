#include "infer/generate.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>
#include <iostream>

#include "base/console.h"
#include "base/error.h"
#include "base/unicode.h"
#include "cli/command.h"
#include "infer/trained_model.h"
#include "train/export.h"

namespace ingot::cli {
namespace {

void require_utf8(std::string_view prompt, const char* place) {
  if (const size_t valid = valid_utf8_prefix(prompt); valid < prompt.size()) {
    throw InputError({.place = place,
                      .cause = fmt::format("byte {} of the prompt is not UTF-8", valid),
                      .fix = "set the terminal or the script to UTF-8"});
  }
}

/// Calls `answer` for each line of stdin that is not empty, until its end or a word to leave.
void for_each_prompt(std::string_view invitation,
                     const std::function<void(const std::string&)>& answer) {
  const bool interactive = console::is_terminal(stdin);
  if (interactive) console::note(fmt::format("{}; quit or Ctrl-D leaves.", invitation));
  while (true) {
    if (interactive) std::cerr << "> ";
    std::string line;
    if (!std::getline(std::cin, line)) return;
    if (line.ends_with('\r')) line.pop_back();
    if (line == "quit" || line == "exit" || line == "q") return;
    require_utf8(line, "stdin");
    if (!line.empty()) answer(line);
  }
}

/// A conversation with a model, in its own chat template.
class Chat {
 public:
  /// Refuses a template that cannot open such a conversation.
  Chat(const infer::TrainedModel& model, const std::optional<std::string>& system)
      : model_(model),
        format_(model.shared_tokenizer(), std::nullopt, {{"strftime_now", local_time()}}) {
    if (model.tokenizer().chat_template().empty()) {
      console::warn("the model has no chat template and may not be tuned for chats; using ChatML");
    }
    if (system) add("system", *system);
    add("user", "Hello");
    guarded([&] { format_.render(messages_, nullptr, /*add_generation_prompt=*/true); });
    messages_.erase(messages_.size() - 1);
  }

  void answer(const model::Decoder& decoder, const std::string& question,
              const infer::Generation& generation) {
    add("user", question);
    std::string reply;
    guarded([&] {
      infer::generate_answer(decoder, model_.tokenizer(), format_, messages_, generation,
                             [&](std::string_view text) {
                               console::print(text);
                               reply += text;
                             });
    });
    add("assistant", reply);
  }

 private:
  static std::string local_time() {
    const std::time_t now = std::time(nullptr);
    std::tm time{};
    ::localtime_r(&now, &time);
    return fmt::format("{:%F %T}", time);
  }

  void add(std::string_view role, const std::string& content) {
    messages_.push_back({{"role", role}, {"content", content}});
  }

  void guarded(const std::function<void()>& work) const {
    try {
      work();
    } catch (const text::ChatError& error) {
      const bool has_system = messages_.front().at("role") == "system";
      throw InputError({.place = model_.folder().path().string(),
                        .cause = fmt::format("its chat template refuses: {}", error.what()),
                        .fix = has_system ? "leave out --system, and put its text in the prompt"
                                          : "give a conversation that the template takes, or "
                                            "leave out --chat"});
    }
  }

  const infer::TrainedModel& model_;
  text::ChatFormat format_;
  Json messages_ = Json::array();
};

class Generate final : public Command {
 public:
  std::string summary() const override { return "Continue a text with a model, or chat with it."; }
  config::Keys keys() override { return config::Keys::of(config_); }

  std::vector<Option> options() override {
    return {
        {"MODEL", "A model folder, a finished run, a checkpoint, or a hub id.", &model_},
        {"--prompt", "The text to continue. Without it, each line of stdin is one.", &prompt_,
         "TEXT"},
        {"--chat", "Answer as the assistant, in the model's chat template.", &chat_},
        {"--system", "The system prompt of a chat.", &system_, "TEXT"},
        {"--max-tokens", "The most tokens to add. Default: 256.", &max_tokens_, "N"},
        {"--temperature", "0 takes the likeliest token. Default: 0.8.", &temperature_, "T"},
        {"--top-k", "Sample from the K likeliest tokens. Default: 0, which is all.", &top_k_, "K"},
        {"--top-p", "Sample from the likeliest tokens that together reach P. Default: 1.", &top_p_,
         "P"},
        {"--seed", "The same as seed=S.", &seed_, "S"},
    };
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    infer::Generation generation = read_flags();
    if (prompt_) require_utf8(*prompt_, "--prompt");
    if (system_) require_utf8(*system_, "--system");
    if (system_ && !chat_) {
      throw InputError(
          {.place = "--system", .cause = "only a chat has a system prompt", .fix = "add --chat"});
    }
    const train::ModelPath path(model_.value());
    const infer::TrainedModel model(path.path(), config_, settings.root());
    const text::Tokenizer& tokenizer = model.tokenizer();
    generation.end_ids = model.folder().end_ids();
    std::optional<Chat> chat;
    if (chat_) chat.emplace(model, system_);
    const auto decoder = model.load();
    const auto answer = [&](const std::string& prompt) {
      if (chat) {
        chat->answer(*decoder, prompt, generation);
      } else {
        infer::generate(*decoder, tokenizer, prompt, generation, console::print);
      }
      // A program that gave one prompt gets exactly the continuation.
      if (!prompt_ || console::is_terminal(stdout)) console::print("\n");
      ++generation.seed;
    };
    if (prompt_) {
      answer(*prompt_);
    } else {
      for_each_prompt(chat ? "Type a message" : "Type a text for the model to continue", answer);
    }
    return kDone;
  }

 private:
  infer::Generation read_flags() {
    const auto not_negative = [](config::Key& key) { key.at_least(0); };
    infer::Generation generation;
    read_flag("--max-tokens", max_tokens_, generation.max_tokens, not_negative);
    read_flag("--temperature", temperature_, generation.sampling.temperature, not_negative);
    read_flag("--top-k", top_k_, generation.sampling.top_k, not_negative);
    read_flag("--top-p", top_p_, generation.sampling.top_p,
              [](config::Key& key) { key.above(0).at_most(1); });
    read_flag("--seed", seed_, config_.seed, not_negative);
    generation.seed = config_.seed;
    return generation;
  }

  std::optional<std::string> model_;
  std::optional<std::string> prompt_;
  bool chat_ = false;
  std::optional<std::string> system_;
  std::optional<std::string> max_tokens_;
  std::optional<std::string> temperature_;
  std::optional<std::string> top_k_;
  std::optional<std::string> top_p_;
  std::optional<std::string> seed_;
  infer::InferenceConfig config_;
};

}  // namespace

std::unique_ptr<Command> generate_command() { return std::make_unique<Generate>(); }

}  // namespace ingot::cli
