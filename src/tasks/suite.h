#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tasks/task.h"

namespace ingot::tasks {

struct SuiteScore {
  Json figures = Json::object();  // by the tasks' names
  std::string details;            // a JSON line for each item, if they were asked for
};

/// The tasks that a config names, read and checked.
class Suite {
 public:
  Suite() = default;
  /// A fault in a key or a file is an InputError. Warns of items that do not fit the window.
  Suite(const NamedTasks& named, const Setting& setting);

  bool empty() const { return tasks_.empty(); }
  /// About how many one scoring reads and writes.
  int64_t tokens() const;
  /// Whether a task renders its questions with the chat template.
  bool asks_in_chats() const;
  /// A line on each task, for people.
  std::vector<std::string> summary() const;

  struct Options {
    bool details = false;
    /// Hears of the tokens done so far, and of the task at hand.
    std::function<void(int64_t, const std::string&)> report;
  };
  /// The ranks of the model share the work, and all get the figures.
  SuiteScore score(const model::Decoder& model, const Options& options) const;

 private:
  struct Entry {
    std::string name;
    std::string kind;
    std::shared_ptr<const Task> task;
  };

  std::vector<Entry> tasks_;
};

}  // namespace ingot::tasks
