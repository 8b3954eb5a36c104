#include "text/pipeline.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/byte_alphabet.h"
#include "text/characters.h"

namespace ingot::text {
namespace {

/// Owns the document behind a root node.
class Definition {
 public:
  Node parse(const TokenizerFiles& files) {
    simdjson::dom::element document;
    if (const auto error = parser_.parse(files.definition).get(document)) {
      throw InputError({
          .place = files.path.string(),
          .cause = fmt::format("not valid JSON: {}", simdjson::error_message(error)),
          .fix = "copy or download the file again",
      });
    }
    return {document, files.path.string()};
  }

 private:
  simdjson::dom::parser parser_;
};

bool adds_nothing(const Node& /*node*/) { return false; }
bool adds_class_token(const Node& /*node*/) { return true; }

bool template_opens_with_token(const Node& node) {
  const auto pieces = node.at("single").items();
  return !pieces.empty() && pieces.front().find("SpecialToken");
}

bool opens_with_special_token(const Node& post_processor) {
  static constexpr std::pair<std::string_view, bool (*)(const Node&)> kPostProcessors[] = {
      {"BertProcessing", adds_class_token},
      {"ByteLevel", adds_nothing},
      {"RobertaProcessing", adds_class_token},
      {"TemplateProcessing", template_opens_with_token},
  };
  return std::ranges::count_if(post_processor.steps("processors"), [](const Node& step) {
           return step.at("type").choose(kPostProcessors)(step);
         }) > 0;
}

/// For each byte, the character that it is part of.
std::vector<Extent> characters_of(std::string_view text) {
  std::vector<Extent> origins;
  origins.reserve(text.size());
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const size_t limit = std::min(begin + character_size(text[begin]), text.size());
    for (end = begin + 1; end < limit && is_continuation(text[end]);) ++end;
    origins.resize(end, {begin, end});
  }
  return origins;
}

}  // namespace

Pipeline::Pipeline(const TokenizerFiles& files) : Pipeline(files, Definition().parse(files)) {}

Pipeline::Pipeline(TokenizerFiles files, const Node& root)
    : files_(std::move(files)),
      vocabulary_(root),
      normalizer_(root.find("normalizer")),
      pre_tokenizer_(root.find("pre_tokenizer")),
      words_(root.at("model"), vocabulary_, pre_tokenizer_.leaves_spelling()),
      decoder_(root.find("decoder")),
      markers_(files_.settle_markers(vocabulary_)) {
  if (const auto node = root.find("post_processor")) {
    adds_bos_ = opens_with_special_token(*node) && markers_.bos;
  }
  for (const auto& token : vocabulary_.added()) {
    std::optional<Rewrite> storage;
    if (token.normalized) {
      const auto pattern = normalizer_.run({token.content}, storage).text;
      normalized_tokens_.add(pattern, token);
      normalized_spellings_.emplace(token.id, pattern);
    } else {
      raw_tokens_.add(token.content, token);
    }
  }
}

void Pipeline::encode(std::string_view text, std::vector<TokenId>& ids) const {
  encode_bytes({.text = text, .opening = 1}, {ids});
}

void Pipeline::encode_rest(std::string_view text, std::vector<TokenId>& ids) const {
  encode_bytes({.text = text, .continued = true}, {ids});
}

void Pipeline::encode_with_extents(std::string_view text, std::vector<TokenId>& ids,
                                   std::vector<Extent>& extents) const {
  const size_t first = extents.size();
  const auto origins = characters_of(text);
  encode_bytes({.text = text, .origins = origins.data(), .opening = 1}, {ids, &extents});
  // What is put between the parts that one character became lies at that character's start.
  Extent last;
  for (Extent& extent : std::span(extents).subspan(first)) {
    last = extent = {std::max(last.begin, extent.begin), std::max(last.end, extent.end)};
  }
}

void Pipeline::encode_bytes(const Piece& input, const Output& output) const {
  const std::string_view text = input.text;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = begin + valid_utf8_prefix(text.substr(begin));
    Piece valid = input.part(begin, end);
    valid.continued |= begin > 0;
    if (begin < end) encode_piece(valid, output);
    if (end == text.size()) return;
    std::vector<TokenId> stray;
    encode_stray_byte(text[end], stray);
    for (const TokenId id : stray) output.add(id, input, {end, end + 1});
    begin = end + 1;
  }
}

// A byte that is not UTF-8, which only a prompt can hold, is a word of its own.
void Pipeline::encode_stray_byte(char byte, std::vector<TokenId>& ids) const {
  if (pre_tokenizer_.leaves_spelling()) return words_.encode({&byte, 1}, ids);
  if (const auto id = id_of(fallback_spelling(byte))) return ids.push_back(*id);
  words_.encode(pre_tokenizer_.is_byte_level() ? spell_byte(byte) : "\uFFFD", ids);
}

void Pipeline::encode_piece(const Piece& piece, const Output& output) const {
  raw_tokens_.split(piece.text, [&](Extent raw, std::optional<TokenId> raw_id) {
    if (raw_id) return output.add(*raw_id, piece, raw);
    std::optional<Rewrite> storage;
    const Piece normal = normalizer_.run(piece.part(raw.begin, raw.end), storage);
    normalized_tokens_.split(normal.text, [&](Extent part, std::optional<TokenId> id) {
      if (id) return output.add(*id, normal, part);
      encode_words(normal.part(part.begin, part.end), output);
    });
  });
}

void Pipeline::encode_words(const Piece& piece, const Output& output) const {
  pre_tokenizer_.split(piece, [&](const Piece& word) {
    const size_t first = output.ids.size();
    words_.encode(word.text, output.ids);
    if (output.extents == nullptr) return;
    words_.trace(word, std::span(output.ids).subspan(first), *output.extents);
  });
}

bool Pipeline::words_allow(const Seam& seam) const {
  using enum PreTokenizer::Gap::State;
  if (!seam.is_known()) return false;
  const auto gap = pre_tokenizer_.carry({last_character(seam.left), first_character(seam.right)});
  return gap.state == kBetweenWords ||
         (gap.state != kUnsafe && words_.separates(gap.left, gap.right));
}

size_t Pipeline::next_cut(std::string_view text, size_t from) const {
  return find_cut(text, from, [this](const Seam& seam) {
    return words_allow(normalized_tokens_.carry(normalizer_.carry(raw_tokens_.carry(seam))));
  });
}

std::string Pipeline::decode(std::span<const TokenId> ids) const {
  Decoder::Tokens tokens;
  for (const TokenId id : ids) {
    if (const auto found = normalized_spellings_.find(id); found != normalized_spellings_.end()) {
      tokens.push_back(found->second);
    } else if (!spelling_of(id).empty()) {
      tokens.emplace_back(spelling_of(id));
    }
  }
  return decoder_.decode(std::move(tokens));
}

std::string_view Pipeline::bytes_of(TokenId id) const {
  std::call_once(has_bytes_, [this] {
    bytes_.resize(size());
    for (TokenId each = 0; each < size(); ++each) {
      const auto spelling = spelling_of(each);
      if (spelling.empty()) continue;
      if (!pre_tokenizer_.is_byte_level()) {
        bytes_[each] = decoder_.in_middle(spelling);
      } else {
        const auto bytes =
            vocabulary_.find_in_model(spelling) ? spelled_bytes(spelling) : std::nullopt;
        bytes_[each] = bytes.value_or(std::string(spelling));
      }
    }
  });
  return id >= 0 && id < size() ? bytes_[id] : std::string_view();
}

bool Pipeline::strips_first_space() const {
  const auto word = std::string(kMetaspace) + "a";
  return !pre_tokenizer_.is_byte_level() && decoder_.in_middle(word).starts_with(' ') &&
         !decoder_.decode({word}).starts_with(' ');
}

std::string Pipeline::fingerprint() const {
  return checksum(fmt::format("{} {} {} {}", checksum(files_.definition),
                              checksum(files_.sentencepiece), bos().value_or(-1),
                              eos().value_or(-1)));
}

std::shared_ptr<const Tokenizer> make_pipeline(const TokenizerFiles& files) {
  return std::make_shared<Pipeline>(files);
}

}  // namespace ingot::text
