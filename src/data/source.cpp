#include "data/source.h"

#include <fmt/format.h>

#include "base/error.h"

namespace ingot::data {
namespace {

Separator choose_separator(const Context& context) {
  const DataConfig& config = context.config;
  const auto& vocab_size = context.vocab_size;
  auto id = config.separator;
  if (!id && context.tokenizer) id = context.tokenizer->eos();
  if (id && (!vocab_size || *id < *vocab_size)) {
    return {static_cast<int32_t>(*id), config.separator_position == SeparatorPosition::kStart};
  }
  throw InputError({
      .key = "data.separator",
      .cause = id ? fmt::format("id {} is outside the vocabulary of {} ids", *id, *vocab_size)
                  : "data.attend=document needs the id between the documents of a token file, "
                    "and no tokenizer gives an end-of-text id",
      .fix = "set it to the id that stands between documents, such as 50256 for GPT-2",
  });
}

int32_t id_named(const TokenName& name, const text::Tokenizer* tokenizer) {
  if (name.text != "bos" && name.text != "eos") return std::stoi(name.text);
  if (tokenizer != nullptr) {
    if (const auto id = name.text == "bos" ? tokenizer->start() : tokenizer->eos()) return *id;
  }
  throw InputError({.key = "data.ignore_targets",
                    .cause = fmt::format("no tokenizer gives an id for {}", name.text),
                    .fix = "give the id as a number, or name the tokenizer"});
}

}  // namespace

RowFormat row_format(const Context& context, bool separates) {
  RowFormat format;
  if (separates && context.config.attend == Attend::kDocument) {
    format.separator = choose_separator(context);
  }
  for (const auto& name : context.config.ignore_targets) {
    format.ignored.push_back(id_named(name, context.tokenizer.get()));
  }
  return format;
}

void Source::refuse_too_little(int64_t seq_len, std::string_view purpose, std::string key) const {
  Problem problem{.place = facts_.name, .key = std::move(key)};
  if (facts_.pads && facts_.tokens > 0) {
    problem.cause = fmt::format(
        "nothing is left {}: no document or chat has a target within its first {} tokens", purpose,
        seq_len + 1);
    problem.fix = "use longer rows; for chats without an assistant's turn, set data.loss_on=all";
    throw InputError(std::move(problem));
  }
  const int64_t longest = facts_.longest_run;
  problem.cause = fmt::format(
      "too little data: there are {} tokens {}{}, and a row of {} needs {}", facts_.tokens, purpose,
      longest < facts_.tokens ? fmt::format(", at most {} of them in one file", longest) : "",
      seq_len, seq_len + 1);
  problem.fix = longest > 1
                    ? fmt::format("use rows of at most {} tokens, or give more data", longest - 1)
                    : "give more data";
  throw InputError(std::move(problem));
}

}  // namespace ingot::data
