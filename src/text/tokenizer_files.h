#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "text/tokenizer.h"

namespace ingot::text {

class Vocabulary;

inline constexpr std::string_view kDefinitionFile = "tokenizer.json";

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

  /// A definition under another name than tokenizer.json stands alone.
  static TokenizerFiles read(const fs::path& path);

  /// Finds the markers, and records them in `config` so that the saved files do not depend on the
  /// model beside them.
  Markers settle_markers(const Vocabulary& vocabulary);

  std::map<std::string, std::string> named_tokens() const;

  void save(const fs::path& folder, std::string_view jinja) const;
};

}  // namespace ingot::text
