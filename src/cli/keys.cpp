#include "base/console.h"
#include "cli/command.h"
#include "config/reference.h"
#include "train/run_config.h"

namespace ingot::cli {
namespace {

constexpr std::string_view kPreamble =
    "# Config keys\n\n"
    "`ingot keys` prints this page from the declarations in the source. [Training](training.md) "
    "says\n"
    "how keys are set and how each `auto` is chosen. Whole numbers may be written as `10k`, `1.5B` "
    "or\n"
    "`3e8`.\n";

class KeyReference final : public Command {
 public:
  std::string summary() const override {
    return "Print the reference of all config keys, as Markdown.";
  }
  config::Keys keys() override { return {}; }

  ExitStatus run(const config::Settings& settings) override {
    auto defaults = train::read_run_config(settings.root());
    console::print(std::string(kPreamble) + config::key_reference(config::Keys::of(defaults)));
    return kDone;
  }
};

}  // namespace

std::unique_ptr<Command> keys_command() { return std::make_unique<KeyReference>(); }

}  // namespace ingot::cli
