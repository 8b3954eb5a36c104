#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "support/scratch.h"
#include "text/byte_alphabet.h"
#include "text/tokenizer.h"

namespace ingot::test {

using Ids = std::vector<text::TokenId>;

inline Ids encode(const text::Tokenizer& tokenizer, std::string_view text) {
  Ids ids;
  tokenizer.encode(text, ids);
  return ids;
}

/// A tokenizer.json under construction. Ids 0 to 255 are the bytes.
struct ToyTokenizer {
  nlohmann::json json = nlohmann::json::parse(R"({
    "added_tokens": [],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "model": {"type": "BPE", "vocab": {}, "merges": []}
  })");

  ToyTokenizer() {
    for (int byte = 0; byte < 256; ++byte) word(std::string(1, static_cast<char>(byte)));
  }

  ToyTokenizer& word(std::string_view bytes) {
    auto& vocab = json["model"]["vocab"];
    vocab.emplace(text::spell_bytes(bytes), vocab.size());
    return *this;
  }

  ToyTokenizer& merge(const std::string& left, const std::string& right) {
    json["model"]["merges"].push_back(text::spell_bytes(left) + " " + text::spell_bytes(right));
    return word(left + right);
  }

  /// Takes the next id, if no word follows.
  ToyTokenizer& add(const std::string& content, const std::vector<std::string>& flags = {}) {
    nlohmann::json token = {{"content", content}, {"normalized", false}};
    token["id"] = json["model"]["vocab"].size() + json["added_tokens"].size();
    for (const auto& flag : flags) token[flag] = true;
    json["added_tokens"].push_back(token);
    return *this;
  }

  ToyTokenizer& set(const std::string& pointer, std::string_view value) {
    json[nlohmann::json::json_pointer(pointer)] = nlohmann::json::parse(value);
    return *this;
  }

  /// `files` are the names and contents of those beside it. All are gone on return.
  std::shared_ptr<const text::Tokenizer> load(
      const std::vector<std::pair<std::string, std::string>>& files = {}) const {
    const Scratch scratch;
    scratch.write("tokenizer.json", json.dump());
    for (const auto& [name, content] : files) scratch.write(name, content);
    return text::load_tokenizer(scratch.path().string());
  }
};

}  // namespace ingot::test
