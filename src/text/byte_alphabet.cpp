#include "text/byte_alphabet.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>

#include "text/characters.h"

namespace ingot::text {
namespace {

struct Alphabet {
  std::array<std::array<char, 2>, 256> spelling_of{};  // UTF-8
  std::array<int16_t, 512> byte_of{};                  // -1 outside the alphabet
};

/// Printable Latin-1 stands for itself, and the other bytes take the code points from 256 on.
constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.byte_of.fill(-1);
  char32_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const char32_t character = printable ? static_cast<char32_t>(byte) : spare++;
    alphabet.spelling_of[byte] = {
        static_cast<char>(character < 0x80 ? character : 0xC0 | character >> 6),
        static_cast<char>(0x80 | (character & 0x3F))};
    alphabet.byte_of[character] = byte;
  }
  return alphabet;
}();

}  // namespace

std::string_view spell_byte(char byte) {
  const auto& spelling = kAlphabet.spelling_of[static_cast<uint8_t>(byte)];
  return {spelling.data(), character_size(spelling[0])};
}

std::string spell_bytes(std::string_view bytes) {
  std::string spelling(2 * bytes.size(), '\0');
  size_t size = 0;
  for (const uint8_t byte : bytes) {
    const auto [lead, trail] = kAlphabet.spelling_of[byte];
    spelling[size] = lead;
    spelling[size + 1] = trail;
    size += character_size(lead);
  }
  spelling.resize(size);
  return spelling;
}

std::optional<std::string> spelled_bytes(std::string_view spelling) {
  std::string bytes;
  for (size_t offset = 0; offset < spelling.size(); ++offset) {
    size_t character = static_cast<uint8_t>(spelling[offset]);
    if (character >= 0xC8) return std::nullopt;  // opens a character from U+0200 on
    if (character >= 0x80) character = (character & 0x1F) << 6 | (spelling[++offset] & 0x3F);
    if (kAlphabet.byte_of[character] < 0) return std::nullopt;
    bytes += static_cast<char>(kAlphabet.byte_of[character]);
  }
  return bytes;
}

void spell_rest(Rewrite& text) {
  for (const char byte : text.rest()) text.replace(1, spell_byte(byte));
}

std::string fallback_spelling(char byte) {
  return fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte));
}

std::optional<char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) {
    return std::nullopt;
  }
  uint8_t byte = 0;
  const char* end = &spelling.back();
  if (std::from_chars(end - 2, end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace ingot::text
