#pragma once

#include <memory>
#include <mutex>

#include "text/added_tokens.h"
#include "text/decoders.h"
#include "text/normalizers.h"
#include "text/pre_tokenizers.h"
#include "text/tokenizer.h"
#include "text/tokenizer_files.h"
#include "text/word_encoder.h"

namespace ingot::text {

/// The tokenizer that a tokenizer.json describes: added tokens, normalizer, pre-tokenizer, model.
/// Its post-processor, truncation and padding play no part in encoding a document.
class Pipeline : public Tokenizer {
 public:
  explicit Pipeline(const TokenizerFiles& files);

  void encode(std::string_view text, std::vector<TokenId>& ids) const override;
  void encode_rest(std::string_view text, std::vector<TokenId>& ids) const override;
  void encode_with_extents(std::string_view text, std::vector<TokenId>& ids,
                           std::vector<Extent>& extents) const override;
  size_t next_cut(std::string_view text, size_t from) const override;

  std::string decode(std::span<const TokenId> ids) const override;
  std::string_view bytes_of(TokenId id) const override;
  bool strips_first_space() const override;

  std::optional<TokenId> id_of(std::string_view spelling) const override {
    return vocabulary_.find(spelling);
  }
  std::string_view spelling_of(TokenId id) const override { return vocabulary_.spelling(id); }
  bool is_added(TokenId id) const override { return vocabulary_.is_added(id); }
  int64_t size() const override { return vocabulary_.size(); }
  std::optional<TokenId> bos() const override { return markers_.bos; }
  std::optional<TokenId> eos() const override { return markers_.eos; }
  bool adds_bos() const override { return adds_bos_; }

  std::string fingerprint() const override;
  const std::string& chat_template() const override { return files_.chat_template; }
  std::map<std::string, std::string> named_tokens() const override { return files_.named_tokens(); }
  void save_with_template(const fs::path& folder, std::string_view jinja) const override {
    files_.save(folder, jinja);
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

 protected:
  struct Output {
    std::vector<TokenId>& ids;
    std::vector<Extent>* extents = nullptr;  // pieces have origins if there are any

    void add(TokenId id, const Piece& piece, Extent bytes) const {
      ids.push_back(id);
      if (extents != nullptr) extents->push_back(piece.origin(bytes.begin, bytes.end));
    }
  };

  /// Encodes a stretch of valid UTF-8.
  virtual void encode_piece(const Piece& piece, const Output& output) const;

 private:
  Pipeline(TokenizerFiles files, const Node& root);

  void encode_bytes(const Piece& input, const Output& output) const;
  void encode_stray_byte(char byte, std::vector<TokenId>& ids) const;
  void encode_words(const Piece& piece, const Output& output) const;
  /// Whether normalized text can be cut at the seam.
  bool words_allow(const Seam& seam) const;

  TokenizerFiles files_;
  Vocabulary vocabulary_;
  AddedTokens raw_tokens_;
  Normalizer normalizer_;
  AddedTokens normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  WordEncoder words_;
  Decoder decoder_;
  std::map<TokenId, std::string> normalized_spellings_;  // by which the library decodes such tokens
  Markers markers_;
  bool adds_bos_ = false;
  mutable std::once_flag has_bytes_;  // training has no use for them
  mutable std::vector<std::string> bytes_;
};

/// Parses a tokenizer from memory. Any fault in it is an InputError.
std::shared_ptr<const Tokenizer> make_pipeline(const TokenizerFiles& files);

}  // namespace ingot::text
