#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/console.h"
#include "base/error.h"
#include "cli/command.h"
#include "data/documents.h"
#include "text/tokenizer.h"

namespace ingot::cli {
namespace {

class Tokenize final : public Command {
 public:
  std::string summary() const override {
    return "Print the ids of each document, as a JSON array.";
  }

  std::vector<Option> options() override {
    return {{"FILE", "A file, folder or glob.", &file_},
            {"--tokenizer", "bytes, a tokenizer.json, or a folder with one.", &tokenizer_, "T"}};
  }

  config::Keys keys() override {
    config::Keys key;
    key("data.text_field", text_field_, data::kTextFieldHelp);
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (!tokenizer_) {
      throw InputError({.place = "ingot tokenize",
                        .cause = "no tokenizer was named",
                        .fix = "add --tokenizer bytes, or --tokenizer PATH"});
    }
    const auto tokenizer = text::load_tokenizer(*tokenizer_);
    std::vector<text::TokenId> ids;
    for (const auto& file : data::expand_paths(file_.value())) {
      data::for_each_document(file, text_field_, [&](std::string_view text) {
        ids.clear();
        tokenizer->encode(text, ids);
        console::print(fmt::format("[{}]\n", fmt::join(ids, ", ")));
        return true;
      });
    }
    return kDone;
  }

 private:
  std::optional<std::string> file_;
  std::optional<std::string> tokenizer_;
  std::string text_field_ = data::DataConfig().text_field;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() { return std::make_unique<Tokenize>(); }

}  // namespace ingot::cli
