#include "data/idle_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "data/formats/records.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

bool has_fields(const SourceFiles& source) {
  return std::ranges::any_of(source.files, [](const InputFile& file) {
    return !names_token_file(file.name()) && !names_shard(file.name()) &&
           !names_plain_text(file.name());
  });
}

bool has_columns(const SourceFiles& source) { return source.config.prompt_field.has_value(); }

}  // namespace

void warn_of_idle_keys(const Catalog& catalog, const std::vector<Source::Kind>& kinds) {
  using enum Source::Kind;
  DataConfig given = catalog.config;
  DataConfig defaults;
  const auto set = config::Keys::of(given).write();
  const auto usual = config::Keys::of(defaults).write();
  const auto any = [&](std::initializer_list<Source::Kind> wanted) {
    return std::ranges::find_first_of(kinds, wanted) != kinds.end();
  };
  const auto warn_unless = [&](bool acts, std::initializer_list<const char*> keys,
                               const char* needs) {
    for (const char* key : keys) {
      if (acts || to_inline_yaml(*set.find(key)) == to_inline_yaml(*usual.find(key))) continue;
      console::warn(fmt::format("data.{} has no effect here: it is for {}", key, needs));
    }
  };
  warn_unless(std::ranges::any_of(catalog.train, has_fields) ||
                  std::ranges::any_of(catalog.valid, has_fields),
              {"text_field"}, "files with fields or columns, such as JSON Lines (.jsonl)");
  warn_unless(any({kText}), {"frame"}, "text that is not yet tokenized");
  warn_unless(any({kChats}), {"messages_field", "prompt_field", "chat_template", "chat_variables"},
              "chats that are not yet tokenized");
  warn_unless(
      any({kChats}) &&
          std::ranges::any_of(catalog.train.empty() ? catalog.valid : catalog.train, has_columns),
      {"system"}, "chats made of data.prompt_field and data.response_field");
  warn_unless(any({kChats, kPreparedChats}), {"loss_on"}, "chats");
  warn_unless(any({kText, kChats, kPreparedText, kPreparedChats, kTokenizedRows}),
              {"pack", "max_documents", "max_document_tokens"}, "documents, not token files");
  warn_unless(given.attend == Attend::kDocument && any({kTokenFiles, kTokenizedRows}),
              {"separator", "separator_position"}, "token files under data.attend=document");
}

}  // namespace ingot::data
