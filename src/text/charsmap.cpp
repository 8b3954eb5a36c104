#include "text/charsmap.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/node.h"

namespace ingot::text {
namespace {

constexpr uint32_t kLeafBit = 1U << 31;  // the rest of such a unit is an offset in the replacements
constexpr uint32_t kEndsKeyBit = 1U << 8;

uint32_t label_of(uint32_t unit) { return unit & (kLeafBit | 0xFF); }
uint32_t children_of(uint32_t unit) { return unit >> 10 << ((unit & 1U << 9) != 0 ? 8 : 0); }

std::string from_base64(const Node& node) {
  const auto text = node.text();
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                      reinterpret_cast<const uint8_t*>(text.data()), static_cast<int>(text.size()));
  if (size < 0) node.malformed("the table is not Base64");
  bytes.resize(size);  // padding leaves zero bytes, which only end the last replacement again
  return bytes;
}

}  // namespace

Charsmap::Charsmap(const Node& node) {
  const std::string bytes = from_base64(node);
  if (bytes.empty()) return;
  constexpr size_t kUnit = sizeof(uint32_t);
  uint32_t trie_size = 0;
  std::memcpy(&trie_size, bytes.data(), std::min(kUnit, bytes.size()));
  if (trie_size == 0 || trie_size % kUnit != 0 || kUnit + trie_size > bytes.size()) {
    node.malformed(
        fmt::format("a table of {} bytes cannot hold a trie of {}", bytes.size(), trie_size));
  }
  units_.resize(trie_size / kUnit);
  std::memcpy(units_.data(), bytes.data() + kUnit, trie_size);
  replacements_ = bytes.substr(kUnit + trie_size) + '\0';

  const auto is_sound = [&](uint32_t unit) {
    const size_t offset = unit & ~kLeafBit;
    return (unit & kLeafBit) == 0 ||
           (offset < replacements_.size() && !is_continuation(replacements_[offset]) &&
            replacements_.find('\0', offset) - offset <= kLongestInsert);
  };
  if (valid_utf8_prefix(replacements_) < replacements_.size() ||
      !std::ranges::all_of(units_, is_sound)) {
    node.malformed("the replacements of the table are broken");
  }
}

std::optional<std::string_view> Charsmap::find(std::string_view text) const {
  const auto unit_at = [&](size_t index) { return index < units_.size() ? units_[index] : 0; };
  size_t index = children_of(unit_at(0));
  for (const uint8_t byte : text) {
    const uint32_t unit = unit_at(index ^= byte);
    if (byte == 0 || label_of(unit) != byte) break;
    index ^= children_of(unit);
    if ((unit & kEndsKeyBit) != 0 && (unit_at(index) & kLeafBit) != 0) {
      return &replacements_[unit_at(index) & ~kLeafBit];
    }
  }
  return std::nullopt;
}

void Charsmap::rewrite_grapheme(std::string_view grapheme, Rewrite& text) const {
  // The library replaces all of a short grapheme, even where the key is only its beginning.
  constexpr size_t kShort = 5;
  if (const auto whole = grapheme.size() <= kShort ? find(grapheme) : std::nullopt) {
    return text.replace(grapheme.size(), *whole);
  }
  if (grapheme.size() == character_size(grapheme[0])) return text.keep(grapheme.size());
  for_each_character(grapheme, [&](char32_t /*character*/, std::string_view bytes) {
    text.replace(bytes.size(), find(bytes).value_or(bytes));
  });
}

void Charsmap::rewrite(Rewrite& text) const {
  size_t size = 0;  // of the grapheme so far
  utf8proc_int32_t last = 0;
  utf8proc_int32_t state = 0;
  for_each_character(text.rest(), [&](char32_t character, std::string_view bytes) {
    const auto next = static_cast<utf8proc_int32_t>(character);
    if (size > 0 && utf8proc_grapheme_break_stateful(last, next, &state)) {
      rewrite_grapheme(text.rest().substr(0, size), text);
      size = 0;
    }
    size += bytes.size();
    last = next;
  });
  rewrite_grapheme(text.rest(), text);
}

bool Charsmap::separates(char32_t left, char32_t right) {
  constexpr char32_t kJoiner = 0x200D;
  return !is_mark(left) && left != kJoiner &&
         utf8proc_grapheme_break(static_cast<utf8proc_int32_t>(left),
                                 static_cast<utf8proc_int32_t>(right));
}

}  // namespace ingot::text
