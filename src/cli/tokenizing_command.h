#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "cli/command.h"
#include "model/vocabulary.h"

namespace ingot::cli {

/// A command that takes --tokenizer.
class TokenizingCommand : public Command {
 protected:
  Option tokenizer_option() {
    return {"--tokenizer", "bytes, a tokenizer's file or folder, or a hub id.", &name_, "T"};
  }

  std::shared_ptr<const text::Tokenizer> load_tokenizer() const {
    if (name_) return model::TokenizerName{*name_}.load();
    throw InputError({.place = "--tokenizer",
                      .cause = "no tokenizer was named",
                      .fix = "add --tokenizer bytes, or --tokenizer PATH"});
  }

 private:
  std::optional<std::string> name_;
};

}  // namespace ingot::cli
