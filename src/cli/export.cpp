#include "train/export.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/output_folder.h"
#include "cli/command.h"
#include "cli/new_folder.h"
#include "config/changes.h"

namespace ingot::cli {
namespace {

class Export final : public Command {
 public:
  std::string summary() const override { return "Write a checkpoint as a model folder."; }

  std::vector<Option> options() override {
    return {
        {"RUN", "A run, or one of the folders in its checkpoints/.", &run_},
        {"--out", "The folder to write. It must be new or empty.", &out_, "DIR"},
        {"--step", "Which of the run's checkpoints. Default: the newest.", &step_, "N"},
        {"--adapter", "Write only a LoRA run's adapter, for peft.", &adapter_},
    };
  }

  config::Keys keys() override {
    config::Keys key;
    key("checkpoint.export_dtype", config_.type, "The type of the weights; auto is the run's.");
    key("checkpoint.export_shard_size", config_.shard_size,
        "The most bytes in a file of weights; auto is the run's.");
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    std::optional<int64_t> step;
    read_flag("--step", step_, step, [](config::Key& key) { key.at_least(0); });
    const auto out = new_folder(out_);
    const auto checkpoint = train::find_checkpoint(run_.value(), step);
    OutputFolder staged(out);
    if (adapter_) {
      const char* reason = "it is for whole models, not for --adapter";
      if (config_.type) config::warn_idle("checkpoint.export_dtype", reason);
      if (config_.shard_size) config::warn_idle("checkpoint.export_shard_size", reason);
      train::export_adapter(checkpoint, staged.path());
    } else {
      train::export_checkpoint(checkpoint, staged.path(), config_);
    }
    staged.commit();
    console::note(fmt::format("Wrote the {} of step {} to {}.", adapter_ ? "adapter" : "model",
                              checkpoint.position.step, *out_));
    return kDone;
  }

 private:
  std::optional<std::string> run_;
  std::optional<std::string> out_;
  std::optional<std::string> step_;
  bool adapter_ = false;
  train::ExportConfig config_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace ingot::cli
