#include "adapt/swap.h"
#include "base/console.h"
#include "base/error.h"
#include "base/output_folder.h"
#include "cli/new_folder.h"
#include "cli/tokenizing_command.h"
#include "train/export.h"

namespace ingot::cli {
namespace {

class SwapTokenizer final : public TokenizingCommand {
 public:
  std::string summary() const override { return "Give a pretrained model another tokenizer."; }

  std::vector<Option> options() override {
    return {
        {"MODEL", "A model's folder, a run, a checkpoint, or a hub id.", &model_},
        tokenizer_option(),
        {"--init", "How the new rows are made: " + methods() + ".", &init_, "METHOD"},
        {"--out", "The folder to write. It must be new or empty.", &out_, "DIR"},
    };
  }

  config::Keys keys() override {
    config::Keys key;
    key("tokenizer", source_.tokenizer,
        "The tokenizer that the model was trained with; auto is the one in its "
        "folder.");
    config_.describe(key);
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (!init_) {
      throw InputError({.place = "--init",
                        .cause = "no method was named",
                        .fix = fmt::format("add --init with {}", methods())});
    }
    read_flag("--init", init_, config_.init, [](config::Key& /*key*/) {});
    config_.check();
    const auto out = new_folder(out_);
    const auto target = load_tokenizer();
    const train::ModelPath given(model_.value());
    const model::ModelFolder folder(given.path(), /*weights=*/false);
    const bool is_named = source_.tokenizer.has_value();
    const auto source = source_.load(&folder);
    if (source == nullptr) model::refuse_missing_tokenizer(folder);
    if (is_named) model::check_same_tokens(*source, folder);

    OutputFolder staged(out);
    const auto counts = adapt::swap_tokenizer(folder, *source, target, config_, staged.path());
    staged.commit();
    console::print(json_line({{"tokens", counts.tokens},
                              {"vocab_size", counts.vocab_size},
                              {"copied", counts.copied},
                              {"combined", counts.combined},
                              {"drawn", counts.drawn}}));
    console::note(fmt::format("Wrote {0}. Train it with model.from={0}", *out_));
    return kDone;
  }

 private:
  static std::string methods() { return config::Codec<adapt::Init>::type(); }

  std::optional<std::string> model_;
  std::optional<std::string> init_;
  std::optional<std::string> out_;
  model::TokenizerConfig source_;
  adapt::SwapConfig config_;
};

}  // namespace

std::unique_ptr<Command> swap_tokenizer_command() { return std::make_unique<SwapTokenizer>(); }

}  // namespace ingot::cli
