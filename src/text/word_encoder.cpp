#include "text/word_encoder.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "text/byte_alphabet.h"
#include "text/characters.h"

namespace ingot::text {
namespace {

/// One cache line. A thread's cache is a fixed table in which the newest word takes the slot.
struct alignas(64) CachedWord {
  uint32_t owner = 0;
  uint8_t length = 0;
  uint8_t count = 0;
  std::array<char, 26> bytes;
  std::array<TokenId, 8> ids;
};

CachedWord& cache_slot(std::string_view word) {
  constexpr size_t kSlots = 1 << 16;
  thread_local std::vector<CachedWord> cache(kSlots);
  return cache[std::hash<std::string_view>()(word) % kSlots];
}

/// The first bytes of a space, of a newline and of usual punctuation.
constexpr auto kMayOpenPart = [] {
  std::array<bool, 256> table{};
  for (const char byte : {kMetaspace[0], '\n', ',', '.', ':', ';', '!', '?', '"', '(', ')'}) {
    table[static_cast<uint8_t>(byte)] = true;
  }
  return table;
}();

uint32_t next_serial() {
  static std::atomic<uint32_t> last = 0;
  return ++last;
}

}  // namespace

WordEncoder::WordEncoder(const Node& model, const Vocabulary& vocabulary, bool spells)
    : vocabulary_(vocabulary),
      model_(make_model(model, vocabulary)),
      marks_(model_->marks()),
      spells_(spells),
      serial_(next_serial()) {}

bool WordEncoder::separates(char32_t left, char32_t right) const {
  if (!spells_) return model_->separates(left, right);
  return model_->separates(first_character(spell_byte(utf8(left).back())),
                           first_character(spell_byte(utf8(right).front())));
}

void WordEncoder::encode(std::string_view word, std::vector<TokenId>& ids) const {
  size_t begin = 0;
  // A SentencePiece-style BPE takes a whole text as one word. Its parts fit the cache.
  if (!spells_ && word.size() > sizeof(CachedWord::bytes)) {
    for (size_t end = 1; end < word.size(); ++end) {
      if (!kMayOpenPart[static_cast<uint8_t>(word[end])] && word[end - 1] != '\n') continue;
      const char32_t left = last_character(word.substr(0, end));
      if (!model_->separates(left, first_character(word.substr(end)))) continue;
      encode_cached(word.substr(begin, end - begin), ids);
      begin = end;
    }
  }
  encode_cached(word.substr(begin), ids);
}

void WordEncoder::encode_cached(std::string_view word, std::vector<TokenId>& ids) const {
  if (word.size() > sizeof(CachedWord::bytes)) return encode_afresh(word, ids);
  CachedWord& cached = cache_slot(word);
  if (cached.owner == serial_ && word == std::string_view(cached.bytes.data(), cached.length)) {
    for (size_t index = 0; index < cached.count; ++index) ids.push_back(cached.ids[index]);
    return;
  }
  const size_t first = ids.size();
  encode_afresh(word, ids);
  const auto added = std::span(ids).subspan(first);
  if (added.size() > cached.ids.size()) return;
  cached.owner = serial_;
  cached.length = static_cast<uint8_t>(word.size());
  cached.count = static_cast<uint8_t>(added.size());
  std::ranges::copy(word, cached.bytes.begin());
  std::ranges::copy(added, cached.ids.begin());
}

void WordEncoder::encode_afresh(std::string_view word, std::vector<TokenId>& ids) const {
  if (spells_) return model_->encode(spell_bytes(word), ids);
  model_->encode(word, ids);
}

std::string WordEncoder::surface(TokenId id, std::string_view rest, bool first, bool last) const {
  auto spelling = vocabulary_.spelling(id);
  if (const auto byte = fallback_byte(spelling); byte && !rest.starts_with(spelling))
    return {*byte};
  if (!first && spelling.starts_with(marks_.prefix)) spelling.remove_prefix(marks_.prefix.size());
  if (last && spelling.ends_with(marks_.suffix)) spelling.remove_suffix(marks_.suffix.size());
  return std::string(spelling);
}

// Tokens spell their word, but for characters that the model dropped or took as unknown. So the
// models need not keep track of places, which would slow down all text for the sake of chats.
void WordEncoder::trace(Piece word, std::span<const TokenId> ids,
                        std::vector<Extent>& extents) const {
  std::optional<Rewrite> spelled;
  if (spells_) {
    spell_rest(spelled.emplace(word));
    word = spelled->result();
  }
  const std::string_view text = word.text;
  size_t end = 0;
  const auto surface_of = [&](size_t index) {
    return surface(ids[index], text.substr(end), index == 0, index + 1 == ids.size());
  };
  for (size_t index = 0; index < ids.size(); ++index) {
    size_t begin = end;
    if (ids[index] != marks_.unknown) {
      const std::string bytes = surface_of(index);
      if (!bytes.empty()) begin = std::min(text.find(bytes[0], end), text.size());
      for (const char byte : bytes) end = std::min(text.find(byte, end), text.size() - 1) + 1;
    } else if (index + 1 == ids.size() || end == text.size()) {
      end = text.size();
    } else {
      end = std::min(end + character_size(text[end]), text.size());
      const bool known_follows = ids[index + 1] != marks_.unknown;
      if (known_follows) end = std::min(text.find(surface_of(index + 1), end), text.size());
    }
    extents.push_back(word.origin(std::min(begin, end), end));
  }
}

}  // namespace ingot::text
