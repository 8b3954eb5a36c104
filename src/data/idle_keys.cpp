#include "data/idle_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "config/changes.h"
#include "data/catalog.h"
#include "data/formats/records.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

bool is_file_of_rows(const InputFile& file) {
  return !names_token_file(file.name()) && !names_shard(file.name()) &&
         !names_plain_text(file.name());
}

void warn_of_idle_fields(const DataConfig& config, const std::vector<SourceUse>& uses,
                         config::ChangedKeys& changed) {
  bool reads_text = false;
  bool reads_messages = false;
  bool reads_pairs = false;
  for (const SourceUse& use : uses) {
    if (!use.has_fields) continue;
    const bool is_chats = use.facts.kind == Source::Kind::kChats;
    if (use.config.prompt_field) {
      reads_pairs = true;
      continue;
    }
    reads_text = reads_text || (!is_chats && use.config.text_field == config.text_field);
    reads_messages = reads_messages || (use.config.messages_field == config.messages_field &&
                                        (is_chats || !config.messages_field));
  }
  changed.warn_if(!reads_text, {"text_field"},
                  "it is for text in files with fields or columns, such as JSON Lines (.jsonl)");
  changed.warn_if(!reads_messages, {"messages_field"},
                  "it is for lists of messages that are not yet tokenized");
  changed.warn_if(!reads_pairs, {"prompt_field"},
                  "it is for files with fields or columns, such as JSON Lines (.jsonl)");
  changed.warn_if(!reads_pairs, {"system"},
                  "it is for chats made of data.prompt_field and data.response_field");
}

void warn_of_unmarked_answers(const std::vector<SourceUse>& uses) {
  for (const SourceUse& use : uses) {
    if (use.facts.kind != Source::Kind::kPreparedChats || !use.facts.counts_all ||
        use.config.loss_on == LossOn::kAll)
      continue;
    config::warn_idle("data.loss_on=assistant",
                      fmt::format("{} was prepared with all, so every token is a target; set it to "
                                  "all, or prepare the chats again",
                                  use.facts.name));
  }
}

}  // namespace

SourceUse::SourceUse(const SourceFiles& listed, Source::Facts found, Reach how_far)
    : facts(std::move(found)),
      reach(how_far),
      config(listed.config),
      has_fields(std::ranges::any_of(listed.files, is_file_of_rows)) {}

void warn_of_idle_keys(const DataConfig& config, const std::vector<SourceUse>& uses,
                       bool asks_in_chats) {
  using enum Source::Kind;
  using enum SourceUse::Reach;
  using Kinds = std::vector<Source::Kind>;
  const auto none = [&](SourceUse::Reach reach, const Kinds& kinds) {
    return std::ranges::none_of(uses, [&](const SourceUse& use) {
      return use.reach >= reach && std::ranges::count(kinds, use.facts.kind) > 0;
    });
  };
  const Kinds documents{kText, kChats, kPreparedText, kPreparedChats, kTokenizedRows};
  config::ChangedKeys changed{config::changed_keys(config), "data."};
  warn_of_idle_fields(config, uses, changed);
  changed.warn_if(none(kRead, {kText, kChats, kTokenizedRows}), {"skip_bad_rows"},
                  "it is for files of text, chats or rows");
  changed.warn_if(none(kEncoded, {kText}), {"frame"},
                  "it is for training text that is not yet tokenized");
  changed.warn_if(none(kEncoded, {kChats}) && !asks_in_chats, {"chat_template", "chat_variables"},
                  "no chat is rendered");
  changed.warn_if(none(kEncoded, {kChats, kPreparedChats}), {"loss_on"}, "it is for chats");
  changed.warn_if(none(kEncoded, documents) && none(kEncoded, {kTokenFiles}),
                  {"ignore_targets", "pack", "attend"},
                  "it is for rows, and text is scored whole, a document at a time");
  changed.warn_if(none(kEncoded, documents), {"pack", "max_document_tokens", "window_bytes"},
                  "it is for documents, not token files");
  changed.warn_if(none(kTrained, documents), {"max_documents"},
                  "it is for training documents, not token files");
  changed.warn_if(
      config.attend != Attend::kDocument || none(kEncoded, {kTokenFiles, kTokenizedRows}),
      {"separator", "separator_position"}, "it is for token files under data.attend=document");
  const auto has_pools = [](const SourceUse& use) {
    return use.reach == kTrained && use.facts.streams && use.facts.kind != kTokenFiles;
  };
  changed.warn_if(!config.shuffle, {"shuffle_rows"}, "data.shuffle is off");
  changed.warn_if(std::ranges::none_of(uses, has_pools), {"shuffle_rows"},
                  "it is for streamed documents, and this data is shuffled whole");
  warn_of_unmarked_answers(uses);
}

void warn_of_idle_corpus_keys(const Catalog& catalog) {
  std::vector<SourceUse> uses;
  for (const SourceFiles& source : catalog.train) {
    for (const auto kind : {Source::Kind::kText, Source::Kind::kChats})
      uses.emplace_back(source, Source::Facts{.kind = kind}, SourceUse::Reach::kRead);
  }
  warn_of_idle_keys(catalog.config, uses);
}

}  // namespace ingot::data
