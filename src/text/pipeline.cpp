#include "text/pipeline.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/byte_alphabet.h"
#include "text/node.h"
#include "text/normalizers.h"
#include "text/pre_tokenizers.h"
#include "text/vocabulary.h"

namespace ingot::text {
namespace {

bool opens_with_special_token(const Node& post_processor) {
  if (const auto steps = post_processor.find("processors")) {
    return std::ranges::any_of(steps->items(), opens_with_special_token);
  }
  if (post_processor.find("cls")) return true;
  const auto single = post_processor.find("single");
  const auto pieces = single ? single->items() : std::vector<Node>();
  return !pieces.empty() && pieces.front().find("SpecialToken");
}

class Pipeline final : public Tokenizer {
 public:
  Pipeline(TokenizerFiles files, const Node& root, PreTokenizer pre_tokenizer,
           const Vocabulary& vocabulary)
      : files_(std::move(files)),
        pre_tokenizer_(std::move(pre_tokenizer)),
        model_(root.at("model"), vocabulary),
        markers_(files_.settle_markers(vocabulary)) {
    if (const auto node = root.find("normalizer")) normalizer_ = make_normalizer(*node);
    if (const auto node = root.find("post_processor"))
      adds_bos_ = markers_.bos && opens_with_special_token(*node);

    bytes_.reserve(vocabulary.size());
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      const auto spelling = vocabulary.spelling(id);
      spellings_.emplace_back(spelling);
      bytes_.push_back(spelled_bytes(spelling).value_or(std::string(spelling)));
    }
    for (const auto& token : vocabulary.added()) {
      const std::string content(token.content);
      added_.insert(token.id);
      if (!vocabulary.find_in_model(content)) bytes_[token.id] = content;
      if (token.normalized) {
        normalized_tokens_.add(normalizer_ ? normalizer_(content) : content, token);
      } else {
        raw_tokens_.add(content, token);
      }
    }
  }

  void encode(std::string_view text, std::vector<TokenId>& ids) const override {
    // A byte that is not UTF-8, which only a prompt can hold, is a word of its own.
    while (!text.empty()) {
      const size_t valid = valid_utf8_prefix(text);
      encode_utf8(text.substr(0, valid), ids);
      if (valid == text.size()) return;
      model_.encode(text.substr(valid, 1), ids);
      text.remove_prefix(valid + 1);
    }
  }

  std::string_view bytes_of(TokenId id) const override {
    return id >= 0 && id < size() ? bytes_[id] : std::string_view();
  }

  int64_t size() const override { return std::ssize(bytes_); }
  std::optional<TokenId> bos() const override { return markers_.bos; }
  std::optional<TokenId> eos() const override { return markers_.eos; }
  bool adds_bos() const override { return adds_bos_; }
  bool strips_first_space() const override { return false; }
  const std::string& chat_template() const override { return files_.chat_template; }
  std::map<std::string, std::string> named_tokens() const override { return files_.named_tokens(); }
  bool is_added(TokenId id) const override { return added_.contains(id); }

  std::string fingerprint() const override {
    return checksum(fmt::format("{} {} {}", checksum(files_.definition), bos().value_or(-1),
                                eos().value_or(-1)));
  }

  void save_with_template(const fs::path& folder, std::string_view jinja) const override {
    files_.save(folder, jinja);
  }

  std::string_view spelling_of(TokenId id) const override {
    return id >= 0 && id < size() ? spellings_[id] : std::string_view();
  }

  std::optional<TokenId> id_of(std::string_view spelling) const override {
    const auto found = std::ranges::find(spellings_, spelling);
    if (spelling.empty() || found == spellings_.end()) return std::nullopt;
    return static_cast<TokenId>(found - spellings_.begin());
  }

  std::string decode(std::span<const TokenId> ids) const override {
    std::string bytes;
    for (const TokenId id : ids) bytes += bytes_of(id);
    return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  // Exact where the tokens spell the text, so with no normalizer at work.
  void encode_with_extents(std::string_view text, std::vector<TokenId>& ids,
                           std::vector<Extent>& extents) const override {
    const size_t first = ids.size();
    encode(text, ids);
    size_t done = 0;
    for (const TokenId id : std::span(ids).subspan(first)) {
      const size_t begin = done < text.size() ? character_start(text, done) : done;
      size_t end = done = std::min(done + bytes_of(id).size(), text.size());
      while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
      extents.push_back({begin, end});
    }
  }

  size_t next_cut(std::string_view text, size_t from) const override {
    const auto is_letter = [](char byte) { return byte >= 'a' && byte <= 'z'; };
    for (size_t cut = std::max(from, kCutContext); cut + kCutContext <= text.size(); ++cut) {
      if (is_letter(text[cut - 1]) && text[cut] == ' ' && is_letter(text[cut + 1])) return cut;
    }
    return std::string_view::npos;
  }

  void encode_rest(std::string_view text, std::vector<TokenId>& ids) const override {
    encode(text, ids);
  }

 private:
  void encode_utf8(std::string_view text, std::vector<TokenId>& ids) const {
    const PreTokenizer::Emit encode_word = [&](std::string_view word) { model_.encode(word, ids); };
    const auto encode_words = [&](std::string_view part) {
      pre_tokenizer_.split(part, encode_word);
    };
    raw_tokens_.split(text, ids, [&](std::string_view part) {
      if (!normalizer_) return normalized_tokens_.split(part, ids, encode_words);
      normalized_tokens_.split(normalizer_(part), ids, encode_words);
    });
  }

  TokenizerFiles files_;
  AddedTokens raw_tokens_;
  Normalizer normalizer_;  // may be empty
  AddedTokens normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  Bpe model_;
  Markers markers_;
  bool adds_bos_ = false;
  std::vector<std::string> bytes_;
  std::vector<std::string> spellings_;
  std::set<TokenId> added_;
};

/// Old files do not state the type.
std::string_view model_type(const Node& model) {
  if (const auto type = model.find("type")) return type->text();
  if (model.find("merges")) return "BPE";
  if (model.find("unk_id")) return "Unigram";
  return model.find("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

}  // namespace

std::shared_ptr<const Tokenizer> make_pipeline(TokenizerFiles files) {
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  if (const auto error = parser.parse(files.definition).get(document)) {
    throw InputError({
        .place = files.path.string(),
        .cause = fmt::format("not valid JSON: {}", simdjson::error_message(error)),
        .fix = "copy or download the file again",
    });
  }
  const Node root(document, files.path.string());
  const Node model = root.at("model");
  if (model_type(model) != "BPE") {
    model.unsupported(fmt::format("{} tokenizers are not supported", model_type(model)));
  }
  PreTokenizer pre_tokenizer(root.find("pre_tokenizer"));
  if (!pre_tokenizer.is_byte_level()) {
    root.unsupported("SentencePiece-style BPE, with no ByteLevel pre-tokenizer, is not supported");
  }
  return std::make_shared<Pipeline>(std::move(files), root, std::move(pre_tokenizer),
                                    Vocabulary(root));
}

}  // namespace ingot::text
