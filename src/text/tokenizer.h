#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::text {

using TokenId = int32_t;

/// The bytes of a text from `begin` up to `end`.
struct Extent {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const Extent&) const = default;
};

/// Text to ids and back. Immutable, and safe to share between threads.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// Appends the ids of `text` to `ids`, adding no special token.
  virtual void encode(std::string_view text, std::vector<TokenId>& ids) const = 0;

  /// For a chat's rendering: the same ids, and for each the bytes of `text` that it came from.
  /// Extents do not go backwards; the tokens of one character share its bytes, and a token of no
  /// text has an empty extent. Only here does a tokenizer.model match "</s>" and its other control
  /// pieces, since SentencePiece itself takes their spellings for plain text.
  virtual void encode_with_extents(std::string_view text, std::vector<TokenId>& ids,
                                   std::vector<Extent>& extents) const = 0;

  /// The first offset at or after `from` where a text can be cut without changing its tokens:
  /// encode(head) followed by encode_rest(tail) equals encode(text), and the tail can be cut again.
  /// npos if there is none. `text` may be any window on the document: the verdict on an offset
  /// depends only on the kCutContext bytes to each side, and offsets nearer than that to either end
  /// of `text` are never returned.
  virtual size_t next_cut(std::string_view text, size_t from) const = 0;
  static constexpr size_t kCutContext = 256;

  /// Encodes what follows a cut: nothing is put in front, as it would be at the start of a text.
  virtual void encode_rest(std::string_view text, std::vector<TokenId>& ids) const = 0;

  /// What the `tokenizers` library's decode gives, special tokens included. Ids with no token give
  /// nothing.
  virtual std::string decode(std::span<const TokenId> ids) const = 0;

  /// The bytes that an id stands for in the middle of a text, which need not be whole UTF-8: " a"
  /// for "Ġa" or "▁a", a newline for "<0x0A>". "" for an id with no token.
  virtual std::string_view bytes_of(TokenId id) const = 0;
  /// Whether a space that opens a text is the tokenizer's own, which a stream of `bytes_of` should
  /// drop as `decode` does.
  virtual bool strips_first_space() const = 0;

  /// The id of a token by its spelling in the vocabulary, added tokens included.
  virtual std::optional<TokenId> id_of(std::string_view spelling) const = 0;
  /// The inverse; "" for an id with no token.
  virtual std::string_view spelling_of(TokenId id) const = 0;
  /// Whether it is an added token (or a control piece), as role markers are.
  virtual bool is_added(TokenId id) const = 0;

  /// One more than the largest id, added tokens included.
  virtual int64_t size() const = 0;

  virtual std::optional<TokenId> bos() const = 0;
  virtual std::optional<TokenId> eos() const = 0;
  /// What a model sees before the first token of a text.
  std::optional<TokenId> start() const { return bos() ? bos() : eos(); }

  /// Whether the `tokenizers` library puts the BOS before a text when it adds special tokens.
  virtual bool adds_bos() const = 0;

  /// Changes whenever any text could get other ids, or BOS or EOS change. It keys the token cache.
  virtual std::string fingerprint() const = 0;

  /// Its own chat template, from chat_template.jinja or tokenizer_config.json; "" if it has none.
  virtual const std::string& chat_template() const = 0;
  /// bos_token, eos_token, pad_token and the like: the spellings that a template is given.
  virtual std::map<std::string, std::string> named_tokens() const = 0;

  /// Writes the files by which `load_tokenizer` and `transformers` get this tokenizer again.
  void save(const fs::path& folder) const { save_with_template(folder, chat_template()); }
  /// The same, with `jinja` as the only chat template; "" saves none.
  virtual void save_with_template(const fs::path& folder, std::string_view jinja) const = 0;
};

/// The name of the built-in tokenizer: 256 byte ids, and end-of-text 256.
inline constexpr std::string_view kBytesTokenizer = "bytes";

/// `source` is kBytesTokenizer, or the local path of a tokenizer.json, a tokenizer.model, or a
/// folder that holds one. Of a folder that holds both, tokenizer.json is read.
std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& source);

/// Whether a model folder comes with a tokenizer.
bool has_tokenizer(const fs::path& folder);

/// The first id that has a token in both tokenizers and stands for different bytes.
std::optional<TokenId> first_difference(const Tokenizer& a, const Tokenizer& b);

}  // namespace ingot::text
