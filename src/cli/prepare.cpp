#include "data/prepare.h"

#include <fmt/format.h>

#include "base/console.h"
#include "cli/tokenizing_command.h"

namespace ingot::cli {
namespace {

class Prepare final : public TokenizingCommand {
 public:
  std::string summary() const override {
    return "Tokenize text or chats once, into shards that data.train reads.";
  }

  std::vector<Option> options() override {
    return {{"FILE", "Files, folders, globs or URLs.", &files_},
            tokenizer_option(),
            {"--out", "The folder to write.", &out_, "DIR"}};
  }

  config::Keys keys() override {
    config::Keys key;
    data_.describe_files(key, "data.");
    data_.describe_documents(key, "data.");
    data_.describe_loss(key, "data.");
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (files_.empty() || out_.value_or("").empty()) {
      throw InputError({.place = "ingot prepare",
                        .cause = files_.empty() ? "no file was named" : "no folder was named",
                        .fix = "write ingot prepare --tokenizer T --out DIR FILE"});
    }
    const auto tokenizer = load_tokenizer();
    data_.train = data::Sources::of(files_);
    const auto contents =
        data::prepare(data::Catalog(data_), tokenizer, config::expand_home(*out_));
    console::note(fmt::format("Prepared {}. Train on them with data.train={}", contents, *out_));
    return kDone;
  }

 private:
  std::vector<std::string> files_;
  std::optional<std::string> out_;
  data::DataConfig data_;
};

}  // namespace

std::unique_ptr<Command> prepare_command() { return std::make_unique<Prepare>(); }

}  // namespace ingot::cli
