#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "text/tokenizer.h"

namespace ingot::text {

class Vocabulary;

inline constexpr std::string_view kDefinitionFile = "tokenizer.json";
inline constexpr std::string_view kSentencePieceFile = "tokenizer.model";

inline constexpr const char* kAddedTokensField = "added_tokens_decoder";  // of the config

/// The tokens that open and close a text.
struct Markers {
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
};

/// A tokenizer.json and the files that go with it, in memory. A missing one is an empty object.
struct TokenizerFiles {
  fs::path path;                         // of the definition, for messages
  std::string definition;                // tokenizer.json
  Json config = Json::object();          // tokenizer_config.json
  Json special_tokens = Json::object();  // special_tokens_map.json
  Json model_config = Json::object();    // config.json
  std::string chat_template;             // chat_template.jinja
  std::string sentencepiece;             // tokenizer.model, if the definition only stands in for it

  /// Reads a definition or, by its suffix .model, a SentencePiece model. A definition under another
  /// name than tokenizer.json stands alone.
  static TokenizerFiles read(const fs::path& path);

  /// Finds the markers, and records them in `config` so that the saved files do not depend on the
  /// model beside them.
  Markers settle_markers(const Vocabulary& vocabulary);

  std::map<std::string, std::string> named_tokens() const;

  void save(const fs::path& folder, std::string_view jinja) const;
};

/// An item of a definition's "added_tokens" that is matched just as it is spelled.
Json added_token_entry(size_t id, std::string_view content, bool special);

/// Whether the folder's tokenizer.json is one that `save` wrote to stand in for its
/// tokenizer.model.
bool holds_stand_in(const fs::path& folder);

}  // namespace ingot::text
