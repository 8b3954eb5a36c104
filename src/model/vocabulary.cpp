#include "model/vocabulary.h"

#include <fmt/format.h>

#include "base/error.h"
#include "hub/remote.h"

namespace ingot::config {

model::TokenizerName Codec<model::TokenizerName>::read(const Value& value, const std::string& key) {
  if (value.text == text::kBytesTokenizer) return {value.text};
  return {Codec<model::ModelName>::read(value, key).source};
}

Value Codec<model::TokenizerName>::write(const model::TokenizerName& name) {
  if (name.source == text::kBytesTokenizer) return Value::plain(name.source);
  return Codec<model::ModelName>::write({name.source});
}

}  // namespace ingot::config

namespace ingot::model {

std::shared_ptr<const text::Tokenizer> TokenizerName::load() const {
  return text::load_tokenizer(hub::resolve_model(source, hub::Want::kTokenizer));
}

void TokenizerConfig::describe(config::Keys& key) {
  key("tokenizer", tokenizer,
      "bytes (256 byte ids and end-of-text 256), a tokenizer's file or folder, or a hub id. auto "
      "is the model's own, else that of prepared data, else bytes for text and none for token "
      "files.");
}

std::shared_ptr<const text::Tokenizer> TokenizerConfig::load(const ModelFolder* folder) {
  if (!tokenizer && folder != nullptr && text::has_tokenizer(folder->path())) {
    tokenizer = TokenizerName{folder->name()};
    return text::load_tokenizer(absolute_path(folder->path()));
  }
  return tokenizer ? tokenizer->load() : nullptr;
}

void check_same_tokens(const text::Tokenizer& tokenizer, const ModelFolder& folder) {
  if (!text::has_tokenizer(folder.path())) return;
  const auto own = text::load_tokenizer(absolute_path(folder.path()).string());
  if (const auto id = text::first_difference(tokenizer, *own)) {
    throw InputError({
        .key = "tokenizer",
        .cause = fmt::format("id {} is {:?}, but the weights of {} learnt it as {:?}", *id,
                             tokenizer.bytes_of(*id), folder.path().string(), own->bytes_of(*id)),
        .fix = "leave the key out to use the model's own tokenizer, or give the model this one "
               "with `ingot swap-tokenizer`",
    });
  }
}

bool has_same_tokens(const text::Tokenizer& tokenizer, const ModelFolder& folder) {
  try {
    check_same_tokens(tokenizer, folder);
    return text::has_tokenizer(folder.path());
  } catch (const InputError&) {
    return false;
  }
}

void check_fits(const text::Tokenizer& tokenizer, int64_t vocab_size) {
  if (tokenizer.size() <= vocab_size) return;
  throw InputError({
      .key = "model.vocab_size",
      .cause = fmt::format("the model has {} rows, but the tokenizer has ids up to {}", vocab_size,
                           tokenizer.size() - 1),
      .fix = fmt::format("use the model's own tokenizer, give it this one with `ingot "
                         "swap-tokenizer`, or train fresh weights with "
                         "model.vocab_size={}",
                         tokenizer.size()),
  });
}

void refuse_missing_tokenizer(const ModelFolder& folder) {
  throw InputError(
      {.place = folder.path().string(),
       .cause = "the model has no tokenizer.json, so it cannot read or write text",
       .fix = "name the one that it was trained with: tokenizer=PATH, or tokenizer=bytes"});
}

}  // namespace ingot::model
