#include "base/console.h"
#include "cli/tokenizing_command.h"
#include "data/prepare.h"

namespace ingot::cli {
namespace {

class Tokenize final : public TokenizingCommand {
 public:
  std::string summary() const override {
    return "Print the ids of each document, as a JSON array.";
  }

  std::vector<Option> options() override {
    return {{"FILE", "A file, folder, glob or URL.", &file_}, tokenizer_option()};
  }

  config::Keys keys() override {
    config::Keys key;
    data_.describe_files(key, "data.");
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    const auto tokenizer = load_tokenizer();
    data_.train = data::Sources::of({file_.value()});
    data::print_tokens(data::Catalog(data_), tokenizer, console::print);
    return kDone;
  }

 private:
  std::optional<std::string> file_;
  data::DataConfig data_;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() { return std::make_unique<Tokenize>(); }

}  // namespace ingot::cli
