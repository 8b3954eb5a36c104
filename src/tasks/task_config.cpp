#include "tasks/task_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "config/changes.h"

namespace ingot::tasks {
namespace {

/// A name becomes a part of keys and of the names of metrics.
void check_task_name(const std::string& name, Problem where) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  if (!name.empty() && std::ranges::all_of(name, is_plain)) return;
  where.cause = fmt::format("\"{}\" cannot be the name of a task", name);
  where.fix = "use letters, digits, _ and -";
  throw InputError(where);
}

}  // namespace

void TaskConfig::describe(config::Keys& key) {
  key("path", path, "The items, as JSON Lines.");
  key("items", items, "Score only the first so many.").at_least(1);
  key("examples", examples, "Items of the same kind, to show solved before each one.");
  key("shots", shots, "How many of those are shown; auto is 5 if there are examples.").at_least(0);
  key("max_tokens", max_tokens, "The longest answer that is generated.")
      .at_least(1)
      .at_most(1 << 24);
  key("batch_size", batch_size, "Answers that a rank generates at once.").at_least(1);
  key("chat", chat,
      "Ask for generated answers in the chat template; auto does if the model has one, or is "
      "trained on chats.");
  key("system", system, "The text of a system turn to open each such chat.");
}

void NamedTasks::describe(config::Keys& key) {
  key("tasks", by_name,
      "HellaSwag, GSM8K or multiple-choice items to score, by name: {hellaswag: FILE}.")
      .incidental();
}

void NamedTasks::add_flags(const std::vector<std::string>& flags) {
  std::set<std::string> names;
  for (const std::string& text : flags) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals + 1 == text.size()) {
      throw InputError({.place = "--task",
                        .cause = fmt::format("\"{}\" is not a name and a file", text),
                        .fix = "write NAME=FILE, such as hellaswag=hellaswag_val.jsonl"});
    }
    const auto name = text.substr(0, equals);
    check_task_name(name, {.place = "--task"});
    if (!names.insert(name).second) {
      throw InputError({.place = "--task",
                        .cause = fmt::format("two tasks are named {}", name),
                        .fix = "give each its own name, or name all files of one with a glob"});
    }
    by_name[name].path = data::Sources::of({config::expand_home(text.substr(equals + 1)).string()});
  }
}

}  // namespace ingot::tasks

namespace ingot::config {

using TaskMapCodec = Codec<std::map<std::string, tasks::TaskConfig>>;

TaskMapCodec::Map TaskMapCodec::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kMap && value.kind != Value::Kind::kNull) throw WrongType{&value};
  Map tasks;
  for (size_t index = 0; index < value.names.size(); ++index) {
    const std::string& name = value.names[index];
    const Value& item = value.items[index];
    const auto full_name = fmt::format("{}.{}", key, name);
    tasks::check_task_name(name, {.place = item.origin.place, .key = key});
    if (item.kind == Value::Kind::kMap) {
      tasks[name] = Codec<tasks::TaskConfig>::read(item, full_name);
    } else if (item.kind != Value::Kind::kNull) {
      tasks[name].path = Codec<data::Sources>::read(item, full_name);
    }
  }
  return tasks;
}

Value TaskMapCodec::write(const Map& tasks) {
  auto map = Value::map();
  for (const auto& [name, task] : tasks) {
    const Value all = Codec<tasks::TaskConfig>::write(task);
    Value& entry = map[name] = Value::map();
    for (const auto& key : changed_keys(task)) entry[key] = *all.find(key);
  }
  return map;
}

std::vector<Key> TaskMapCodec::nested() {
  auto keys = Codec<tasks::TaskConfig>::nested();
  for (Key& key : keys) key.name = "NAME." + key.name;
  return keys;
}

}  // namespace ingot::config
