#include "data/data_config.h"

#include <limits>

#include "base/error.h"

namespace ingot::data {

void DataConfig::describe(config::Keys& key) {
  key("train", train,
      "Text, chats or tokens to train on: files, folders, globs, URLs or hub datasets. With "
      "weights they are a mixture, and each weight is a share of the tokens.");
  key("valid", valid,
      "Validation data, or the fraction at the end of the training data to keep out for it. auto "
      "keeps out a little text or a few chats, and nothing of a token file.");
  describe_files(key, "");
  describe_documents(key, "");
  describe_loss(key, "");
  describe_rows(key, "");
  key("shuffle", shuffle, "Take documents and rows in a new seeded order each epoch.");
  key("shuffle_rows", shuffle_rows,
      "Rows that streamed data is shuffled over; auto is 20480, or fewer if they would hold more "
      "than 16M tokens.")
      .at_least(1)
      .at_most(1 << 30);
  key("stream", stream,
      "Read and tokenize while training, rather than all beforehand. auto does so above 32 MB of "
      "text or chats, or 256 MB of token files.");
  key("window_bytes", window_bytes, "The size of the parts in which files are read and cached.")
      .at_least(1024)
      .at_most(1 << 30);
}

void DataConfig::describe_files(config::Keys& key, const std::string& prefix) {
  key(prefix + "text_field", text_field, "The field or column that holds a row's text.");
  key(prefix + "messages_field", messages_field,
      "The field or column that holds a chat; null reads the text of a row that has both.");
  key(prefix + "prompt_field", prompt_field,
      "With response_field, makes a chat of two columns: this is the user's turn.");
  key(prefix + "response_field", response_field, "The assistant's turn of such a chat.");
  key(prefix + "system", system, "The text of a system turn to open each such chat.");
  key(prefix + "chat_template", chat_template,
      "A Jinja file that renders chats; null is the tokenizer's own template, else ChatML.");
  key(prefix + "chat_variables", chat_variables,
      "Given to the template, over bos_token and eos_token; a null is undefined.");
  key(prefix + "skip_bad_rows", skip_bad_rows,
      "Skip and count rows that are broken or that the template refuses, rather than stop.")
      .incidental();
  key(prefix + "retry_seconds", retry_seconds, "How long a failing download is tried again.")
      .at_least(0)
      .incidental();
  key(prefix + "cache_gb", cache_gb,
      "The most gigabytes that cached downloads may take, and likewise cached tokens.")
      .at_least(0)
      .at_most(1e9)
      .incidental();
}

void DataConfig::describe_documents(config::Keys& key, const std::string& prefix) {
  key(prefix + "frame", frame,
      "What marks a document of text: an end-of-text token after it, a start token before it, or "
      "both, where the tokenizer has two such tokens.");
  key(prefix + "max_documents", max_documents,
      "Keep only the first so many documents or chats of each training source.")
      .at_least(1);
  key(prefix + "max_document_tokens", max_document_tokens,
      "Keep only the first so many tokens of each document, its start token included.")
      .at_least(2);
}

void DataConfig::describe_loss(config::Keys& key, const std::string& prefix) {
  key(prefix + "loss_on", loss_on,
      "The targets of a chat: the assistant's text and end-of-turn token, or every token.");
}

void DataConfig::describe_rows(config::Keys& key, const std::string& prefix) {
  key(prefix + "ignore_targets", ignore_targets, "Tokens that never count as targets.");
  key(prefix + "pack", pack,
      "Let documents or chats share a row. false gives each its own row, cut or padded.");
  key(prefix + "attend", attend,
      "What a token sees: all of its row so far, or only its own document, from position 0. A "
      "chat never sees another.");
  key(prefix + "separator", separator,
      "The id between the documents of a token file; null is the tokenizer's end-of-text id.")
      .at_least(0)
      .at_most(std::numeric_limits<int32_t>::max());
  key(prefix + "separator_position", separator_position,
      "Whether the separator is the last token of a document or the first.");
}

void DataConfig::require_train() const {
  if (has_train()) return;
  throw InputError({.key = "data.train",
                    .cause = "no training data is given",
                    .fix = "name a file, a folder or a glob: data.train=book.txt"});
}

}  // namespace ingot::data

namespace ingot::config {

data::TokenName Codec<data::TokenName>::read(const Value& value, const std::string& key) {
  if (value.text == "bos" || value.text == "eos") return {value.text};
  const int64_t id = Codec<int64_t>::read(value, key);
  if (id < 0 || id > std::numeric_limits<int32_t>::max()) throw WrongType{&value};
  return {std::to_string(id)};
}

data::Variables Codec<data::Variables>::read(const Value& value, const std::string& /*key*/) {
  if (value.kind == Value::Kind::kNull) return {};
  if (value.kind != Value::Kind::kMap) throw WrongType{&value};
  return {value};
}

}  // namespace ingot::config
