#include "tasks/suite.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/console.h"
#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"
#include "data/catalog.h"
#include "data/formats/fields.h"
#include "data/formats/whole_rows.h"
#include "tasks/fields.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kUsualShots = 5;

bool has_endings(const Json& item) { return find_field(item, {"endings"}) != nullptr; }

bool has_choices(const Json& item) {
  const Json* question = find_field(item, {"question"});
  return find_field(item, {"choices", "options"}) != nullptr ||
         (question != nullptr && question->contains("choices"));
}

/// Beside a list, an answer may well be an index into it.
bool has_free_answer(const Json& item) {
  return item.contains("answer") &&
         std::none_of(item.begin(), item.end(), [](const Json& value) { return value.is_array(); });
}

struct Kind {
  std::string_view name;      // a task of this name is of this kind
  bool (*fits)(const Json&);  // and so is any other whose first item fits
  std::string_view title;
  std::unique_ptr<Task> (*make)(const TaskInput&);
  bool generates = false;
};

constexpr std::array<Kind, 3> kKinds{{
    {"hellaswag", has_endings, "HellaSwag", make_hellaswag},
    {"", has_choices, "multiple-choice", make_multiple_choice},
    {"gsm8k", has_free_answer, "GSM8K", make_gsm8k, true},
}};

/// The files of a task's items, or of its examples.
class ItemFiles {
 public:
  ItemFiles(const data::Sources& sources, data::DataConfig config) {
    config.train.reset();
    config.valid = {.kind = data::Validation::Kind::kPaths, .paths = sources};
    for (const auto& source : data::Catalog(config).valid)
      files_.insert(files_.end(), source.files.begin(), source.files.end());
  }

  std::string name() const { return data::name_files(files_); }

  /// Visits up to `most` items, and returns how many. To find none is an InputError.
  int64_t read(int64_t most, const ItemVisitor& visit) const {
    int64_t count = 0;
    for (const data::InputFile& file : files_) {
      if (count == most) break;
      data::for_each_whole_row(*file.fetch(), file.name(), [&](const Json& item) {
        visit(item);
        return ++count < most;
      });
    }
    if (count > 0) return count;
    throw InputError(
        {.place = name(), .cause = "there is no item here", .fix = "write one on each line"});
  }

 private:
  std::vector<data::InputFile> files_;
};

const Kind& kind_of(const std::string& name, const ItemFiles& items) {
  auto kind = std::ranges::find(kKinds, name, &Kind::name);
  if (kind != kKinds.end()) return *kind;
  items.read(1, [&](const Json& item) {
    kind = std::ranges::find_if(kKinds, [&](const Kind& one) { return one.fits(item); });
    if (kind != kKinds.end()) return;
    for (const auto& [field, value] : item.items()) {
      if (!value.is_array() || !item.contains("answer")) continue;
      throw data::BadRow(
          fmt::format("the answer may be a number to work out, or a choice from {:.40}", field),
          "call that list \"choices\", or else name the task gsm8k");
    }
    throw data::BadRow("this item has no choices, endings or answer, so it is of no known task",
                       R"(write {"context": ..., "choices": [...], "label": INDEX}, or )"
                       R"({"question": ..., "answer": NUMBER})");
  });
  return *kind;
}

void read_examples(const TaskInput& input, const ItemVisitor& visit) {
  const TaskConfig& config = input.config;
  const int64_t shots = config.shots.value_or(config.examples ? kUsualShots : 0);
  if (shots == 0) return;
  if (!config.examples) {
    throw InputError({.key = input.key + ".shots",
                      .cause = "there are no examples to show",
                      .fix = fmt::format("set {}.examples to a file of other items", input.key)});
  }
  const ItemFiles files(*config.examples, input.setting->data);
  const int64_t found = files.read(shots, visit);
  if (found == shots || !config.shots) return;
  throw InputError({.key = input.key + ".shots",
                    .cause = fmt::format("{} has only {} items", files.name(), found),
                    .fix = "show fewer"});
}

void warn_of_idle_task_keys(const TaskInput& input, const Kind& kind) {
  config::ChangedKeys changed{config::changed_keys(input.config), input.key + "."};
  changed.warn_if(!kind.generates, {"max_tokens", "batch_size", "chat", "system"},
                  "this task generates no answers");
  changed.warn_if(input.config.shots == 0, {"examples"}, "its shots is 0");
}

}  // namespace

Suite::Suite(const NamedTasks& named, const Setting& setting) {
  for (const auto& [name, config] : named.by_name) {
    TaskInput input{.key = "eval.tasks." + name, .config = config, .setting = &setting};
    if (!config.path) {
      throw InputError({.key = input.key,
                        .cause = "the task has no items",
                        .fix = fmt::format("set {}.path, or check the task's name", input.key)});
    }
    if (!setting.tokenizer) {
      throw InputError({.key = input.key,
                        .cause = "a task is text, and the run has no tokenizer",
                        .fix = "set tokenizer to the one that made the token files"});
    }
    const ItemFiles items(*config.path, setting.data);
    const int64_t most = config.items.value_or(std::numeric_limits<int64_t>::max());
    input.for_each_item = [&](const ItemVisitor& visit) { items.read(most, visit); };
    input.for_each_example = [&](const ItemVisitor& visit) { read_examples(input, visit); };
    const Kind& kind = kind_of(name, items);
    warn_of_idle_task_keys(input, kind);
    tasks_.push_back({name, std::string(kind.title), kind.make(input)});

    if (const Workload work = tasks_.back().task->workload(); work.cut > 0) {
      console::warn(fmt::format(
          "{} of the {} items of {} lose their start to fit a window of {} tokens{}; a larger "
          "eval.seq_len keeps more",
          work.cut, work.items, name, setting.window, kind.generates ? " with an answer" : ""));
    }
  }
}

int64_t Suite::tokens() const {
  int64_t tokens = 0;
  for (const Entry& entry : tasks_) tokens += entry.task->workload().tokens;
  return tokens;
}

bool Suite::asks_in_chats() const {
  return std::ranges::any_of(tasks_,
                             [](const Entry& entry) { return entry.task->workload().chats; });
}

std::vector<std::string> Suite::summary() const {
  std::vector<std::string> lines;
  for (const auto& [name, kind, task] : tasks_) {
    const Workload work = task->workload();
    lines.push_back(fmt::format("{}: {} {} item{}{}{}, about {} tokens", name, work.items, kind,
                                work.items == 1 ? "" : "s", work.manner.empty() ? "" : " ",
                                work.manner, format_count(static_cast<double>(work.tokens))));
  }
  return lines;
}

SuiteScore Suite::score(const model::Decoder& model, const Options& options) const {
  SuiteScore all;
  int64_t done = 0;
  for (const Entry& entry : tasks_) {
    const int64_t tokens = entry.task->workload().tokens;
    TaskScore score = entry.task->score(model, [&](double share) {
      const auto part = static_cast<int64_t>(share * static_cast<double>(tokens));
      if (options.report && done + part > 0) options.report(done + part, entry.name);
    });
    done += tokens;
    all.figures[entry.name] = std::move(score.figures);
    for (size_t item = 0; options.details && item < score.details.size(); ++item) {
      if (score.details[item].is_null()) continue;
      Json line{{"task", entry.name}, {"item", item}};
      line.update(score.details[item]);
      all.details += json_line(line);
    }
  }
  return all;
}

}  // namespace ingot::tasks
