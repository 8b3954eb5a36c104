#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::text {

using TokenId = int32_t;

/// Text to ids and back. Immutable, and safe to share between threads.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// Appends the ids of `text` to `ids`, adding no special token.
  virtual void encode(std::string_view text, std::vector<TokenId>& ids) const = 0;

  /// The bytes that an id stands for, which need not be whole UTF-8; "" for an id with no token.
  virtual std::string_view bytes_of(TokenId id) const = 0;

  /// One more than the largest id, added tokens included.
  virtual int64_t size() const = 0;

  virtual std::optional<TokenId> bos() const = 0;
  virtual std::optional<TokenId> eos() const = 0;
  /// What a model sees before the first token of a text.
  std::optional<TokenId> start() const { return bos() ? bos() : eos(); }

  /// Whether the `tokenizers` library puts the BOS before a text when it adds special tokens.
  virtual bool adds_bos() const = 0;

  /// Writes the files by which `load_tokenizer` and `transformers` get this tokenizer again.
  virtual void save(const fs::path& folder) const = 0;
};

/// The name of the built-in tokenizer: 256 byte ids, and end-of-text 256.
inline constexpr std::string_view kBytesTokenizer = "bytes";

/// `source` is kBytesTokenizer, a tokenizer.json, or a folder that holds one.
std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& source);

/// Whether a model folder comes with a tokenizer.
bool has_tokenizer(const fs::path& folder);

/// The first id that has a token in both tokenizers and stands for different bytes.
std::optional<TokenId> first_difference(const Tokenizer& a, const Tokenizer& b);

}  // namespace ingot::text
