#pragma once

#include <memory>
#include <string>

#include "config/keys.h"
#include "model/folder.h"
#include "text/tokenizer.h"

// Which tokenizer goes with a model, and whether it fits.
namespace ingot::model {

/// `bytes`, a path, or a hub id.
struct TokenizerName {
  std::string source;

  std::shared_ptr<const text::Tokenizer> load() const;
};

struct TokenizerConfig {
  config::Auto<TokenizerName> tokenizer;

  void describe(config::Keys& key);

  /// The tokenizer that was named, else that of `folder` (which may be null), else null.
  std::shared_ptr<const text::Tokenizer> load(const ModelFolder* folder);
};

/// Whether `folder` has a tokenizer, and it agrees with `tokenizer` on the ids that both have.
bool has_same_tokens(const text::Tokenizer& tokenizer, const ModelFolder& folder);

/// An InputError if `tokenizer` gives other tokens to the ids of the one in `folder`.
void check_same_tokens(const text::Tokenizer& tokenizer, const ModelFolder& folder);

/// An InputError if `tokenizer` has more ids than the model has rows.
void check_fits(const text::Tokenizer& tokenizer, int64_t vocab_size);

[[noreturn]] void refuse_missing_tokenizer(const ModelFolder& folder);

}  // namespace ingot::model

template <>
struct ingot::config::Codec<ingot::model::TokenizerName> {
  static std::string type() { return "bytes, a path or a hub id"; }
  static model::TokenizerName read(const Value& value, const std::string& key);
  static Value write(const model::TokenizerName& name);
};
