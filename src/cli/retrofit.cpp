#include "adapt/retrofit.h"

#include "base/console.h"
#include "base/output_folder.h"
#include "cli/command.h"
#include "cli/new_folder.h"
#include "train/export.h"

namespace ingot::cli {
namespace {

class Retrofit final : public Command {
 public:
  std::string summary() const override {
    return "Make a depth-recurrent model from a pretrained one.";
  }

  std::vector<Option> options() override {
    return {
        {"MODEL", "A model's folder, a run, a checkpoint, or a hub id.", &model_},
        {"--out", "The folder to write. It must be new or empty.", &out_, "DIR"},
    };
  }

  config::Keys keys() override {
    config::Keys key;
    key("seed", seed_, "Seeds a random adapter.").at_least(0);
    key.section("retrofit", config_);
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    const auto out = new_folder(out_);
    const train::ModelPath given(model_.value());
    OutputFolder staged(out);
    const auto cut = adapt::retrofit(given.path(), config_, seed_, staged.path());
    staged.commit();
    console::print(json_line({{"prelude", cut.prelude}, {"core", cut.core}, {"coda", cut.coda}}));
    console::note(fmt::format("Wrote {0}. Train it with model.from={0}", *out_));
    return kDone;
  }

 private:
  std::optional<std::string> model_;
  std::optional<std::string> out_;
  int64_t seed_ = 0;
  adapt::RetrofitConfig config_;
};

}  // namespace

std::unique_ptr<Command> retrofit_command() { return std::make_unique<Retrofit>(); }

}  // namespace ingot::cli
