#include <fmt/format.h>

#include "base/console.h"
#include "cli/run_command.h"
#include "data/built_in.h"
#include "infer/generate.h"
#include "infer/trained_model.h"
#include "train/run.h"
#include "train/run_folder.h"

namespace ingot::cli {
namespace {

constexpr std::string_view kPrompt = "/// The ";

config::Settings with_demo_defaults(config::Settings settings) {
  for (const auto& [key, value] : {std::pair{"out", "runs/demo"},
                                   {"model.hidden_size", "96"},
                                   {"model.num_hidden_layers", "3"},
                                   {"train.seq_len", "128"},
                                   {"train.batch_size", "8"},
                                   {"train.steps", "1800"},
                                   {"optim.lr", "0.004"}}) {
    settings.fill_in(key, config::Value::plain(value));
  }
  return settings;
}

/// Puts the text in the run's folder, so that the run resumes and repeats like any other, also
/// after the program is built from other sources.
fs::path write_text(const fs::path& out) {
  train::RunFolder folder(out);
  folder.claim();
  auto file = out / "demo.jsonl";
  if (fs::exists(file)) return file;
  write_file_atomically(file, data::built_in_rows("builtin:text"));
  return file;
}

void print_sample(const fs::path& out, const train::RunConfig& run) {
  const infer::TrainedModel model(out, {.runtime = run.runtime});
  console::note("\nA sample:\n");
  console::print(kPrompt);
  // Should the text end early, another seed starts the next one.
  size_t printed = 0;
  const auto decoder = model.load();
  for (uint64_t text = 0; text < 8 && printed < 300; ++text) {
    infer::generate(*decoder, model.tokenizer(), text == 0 ? kPrompt : "",
                    {.max_tokens = 500, .sampling = {.temperature = 0.7}, .seed = run.seed + text},
                    [&](std::string_view piece) {
                      console::print(piece);
                      printed += piece.size();
                    });
  }
  console::print("\n");
}

class Demo final : public RunCommand {
 public:
  std::string summary() const override {
    return "Train a small model on ingot's own docs and sources for a minute, and print a sample.";
  }

  std::vector<Option> options() override {
    return {{"--restart", "Train afresh although the demo has run before.", &options_.restart}};
  }

  ExitStatus run(const config::Settings& given) override {
    auto settings = with_demo_defaults(given);
    const auto config = train::read_run_config(settings.root());
    const auto out = config.folder();
    if (!config.data.has_train()) {
      settings.fill_in("data.train", config::Value::string(write_text(out).string()));
    }
    if (train::run(settings, options_) == train::Outcome::kStopped) return kStopped;
    print_sample(out, config);
    console::note(
        fmt::format("\nThe model is in {0}/model, and its plots are in {0}/report.html.\n"
                    "Now try your own text:  ingot train data.train=book.txt out=run",
                    out.string()));
    return kDone;
  }

 private:
  train::RunOptions options_;
};

}  // namespace

std::unique_ptr<Command> demo_command() { return std::make_unique<Demo>(); }

}  // namespace ingot::cli
