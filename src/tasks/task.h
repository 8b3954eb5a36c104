#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/data_config.h"
#include "tasks/task_config.h"
#include "text/tokenizer.h"

namespace ingot::model {
class Decoder;
}  // namespace ingot::model

// A new kind of task is a file like gsm8k.cpp, and a line in the table of suite.cpp.
namespace ingot::tasks {

/// What all tasks of one model have in common.
struct Setting {
  std::shared_ptr<const text::Tokenizer> tokenizer;
  int64_t window = 0;     // the most tokens that the model reads at once
  data::DataConfig data;  // for downloads, and for how chats are rendered
  bool trains_on_chats = false;
  std::vector<text::TokenId> end_ids;  // at which the model's config ends a text
};

/// Takes one row of a task's file. It throws data::BadRow for a row that will not do.
using ItemVisitor = std::function<void(const Json&)>;

/// All that a task is made from.
struct TaskInput {
  std::string key;  // "eval.tasks.NAME"
  TaskConfig config;
  const Setting* setting;
  std::function<void(const ItemVisitor&)> for_each_item;
  std::function<void(const ItemVisitor&)> for_each_example;
};

struct Workload {
  int64_t items = 0;
  int64_t tokens = 0;  // about how many one scoring reads and writes
  int64_t cut = 0;     // items that lose their start to the window

  bool chats = false;  // the questions are rendered by the chat template
  std::string manner;  // for people, if there is a choice: "as chats"
};

struct TaskScore {
  Json figures;               // with `items` and `accuracy`
  std::vector<Json> details;  // by item; of generated answers only those of this rank
};

/// Hears what share of the work is done, from 0 to 1.
using ShareReport = std::function<void(double)>;

/// Checked and tokenized items.
class Task {
 public:
  virtual ~Task() = default;

  virtual Workload workload() const = 0;
  /// The ranks of the model share the work, and all get the figures.
  virtual TaskScore score(const model::Decoder& model, const ShareReport& report) const = 0;
};

std::unique_ptr<Task> make_hellaswag(const TaskInput& input);
std::unique_ptr<Task> make_multiple_choice(const TaskInput& input);
std::unique_ptr<Task> make_gsm8k(const TaskInput& input);

}  // namespace ingot::tasks
