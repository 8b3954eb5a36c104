#include "base/console.h"
#include "base/error.h"
#include "cli/command.h"
#include "report/write_report.h"

namespace ingot::cli {
namespace {

class Report final : public Command {
 public:
  std::string summary() const override {
    return "Plot one run, or several overlaid, in a page that needs no network.";
  }

  std::vector<Option> options() override {
    return {
        {"RUN", "The folders of the runs.", &runs_},
        {"--out", "The page; by default report.html in the one run, or else here.", &out_, "FILE"}};
  }

  config::Keys keys() override { return {}; }

  ExitStatus run(const config::Settings& settings) override {
    if (const auto& names = settings.root().names; !names.empty()) {
      throw InputError({.place = names.front() + "=…",
                        .cause = "no such folder, and this command has no keys",
                        .fix = "name only the folders of runs, and the page with --out FILE"});
    }
    const auto page = report::write_report({runs_.begin(), runs_.end()}, out_);
    console::print(page.string() + "\n");
    return kDone;
  }

 private:
  std::vector<std::string> runs_;
  std::optional<std::string> out_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<Report>(); }

}  // namespace ingot::cli
