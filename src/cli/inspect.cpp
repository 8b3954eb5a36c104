#include <fmt/format.h>

#include <cstdlib>

#include "base/console.h"
#include "cli/run_command.h"
#include "data/loader.h"
#include "data/show.h"
#include "train/plan.h"

namespace ingot::cli {
namespace {

bool shows_colour() {
  const char* terminal = std::getenv("TERM");
  return console::is_terminal(stdout) && std::getenv("NO_COLOR") == nullptr &&
         (terminal == nullptr || terminal != std::string("dumb"));
}

/// Brackets mark the targets wherever the text goes, and colour adds to them on a terminal.
void print_row(const data::Batch& row, int64_t number, const text::Tokenizer* tokenizer) {
  const auto set_colour = [](const char* code) {
    if (shows_colour()) std::fputs(code, stdout);
  };
  console::print(fmt::format("--- row {}: {} tokens, {} targets, {} padding\n", number,
                             row.filled.front(), row.counted_targets(),
                             row.length - row.filled.front()));
  for (const auto& stretch : data::stretches_of(row, tokenizer)) {
    if (stretch.opens_document) console::print("\n- - -\n");
    if (stretch.is_target) set_colour("\x1b[32m");
    console::print(stretch.is_target ? fmt::format("⟦{}⟧", stretch.text) : stretch.text);
    if (stretch.is_target) set_colour("\x1b[0m");
  }
  console::print("\n");
}

class Inspect final : public RunCommand {
 public:
  std::string summary() const override {
    return "Show the first training rows as the model will see them.";
  }

  std::vector<Option> options() override {
    return {{"--rows", "How many rows to show; 3 if not given.", &rows_, "N"},
            {"--json", "Print a JSON object for each row.", &json_}};
  }

  ExitStatus run(const config::Settings& settings) override {
    int64_t rows = 3;
    read_flag("--rows", rows_, rows, [](config::Key& key) { key.at_least(1); });
    train::read_run_config(settings.root()).data.require_train();
    train::Site site = train::Site::supposed(settings);
    site.fetches_weights = false;
    const auto plan = train::make_plan(settings, Json::object(), site);
    for (const auto& line : plan.rows->summary()) console::note(line);
    if (!json_) console::note("Targets are in ⟦brackets⟧. Attention starts afresh at each - - -.");
    data::Loader loader(*plan.rows, {});
    for (int64_t number = 1; number <= rows; ++number) {
      const data::Batch row = loader.next().value().batches.front();
      if (json_) {
        console::print(json_line(data::describe_row(row, plan.tokenizer.get())));
      } else {
        print_row(row, number, plan.tokenizer.get());
      }
    }
    return kDone;
  }

 private:
  std::optional<std::string> rows_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace ingot::cli
