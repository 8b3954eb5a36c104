#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/exit_status.h"
#include "config/keys.h"
#include "config/settings.h"

// A command is data: its options and what it runs. Only program.cpp knows the parsing library.
namespace ingot::cli {

struct Option {
  std::string name;  // "--flag", or in capitals for a positional argument, which is required
  std::string help;
  std::variant<bool*, std::optional<std::string>*, std::vector<std::string>*> target;
  std::string value_name;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual std::string summary() const = 0;
  virtual std::vector<Option> options() { return {}; }
  /// The config keys that it takes from run files and `key=value` arguments, with their defaults.
  virtual config::Keys keys() = 0;
  /// Sees the run files and overrides before they become `settings`, and may take them away.
  virtual void take_arguments(std::vector<std::string>& /*arguments*/) {}
  virtual ExitStatus run(const config::Settings& settings) = 0;
  /// Those that a shell can complete, other than flags, keys and files.
  virtual std::vector<std::string> known_arguments() const { return {}; }
  /// Whether the copies that a launcher starts work together.
  virtual bool joins_ranks() const { return false; }
};

/// Reads a flag's text by the rules of a config key, if the flag was given.
template <class T>
void read_flag(const std::string& name, const std::optional<std::string>& text, T& field,
               const std::function<void(config::Key&)>& limits) {
  if (!text) return;
  config::Keys key;
  limits(key(name, field, ""));
  auto given = config::Value::map();
  given[name] = config::Value::plain(*text);
  key.read(given);
}

std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> tokenize_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> prepare_command();
std::unique_ptr<Command> fetch_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> tokenizer_train_command();
std::unique_ptr<Command> swap_tokenizer_command();
std::unique_ptr<Command> retrofit_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> recipes_command();
std::unique_ptr<Command> keys_command();
std::unique_ptr<Command> completion_command();

struct Entry {
  std::string name;
  std::unique_ptr<Command> command;
};

std::vector<Entry> all_commands();

}  // namespace ingot::cli
