#include "text/byte_alphabet.h"

#include <array>
#include <cstdint>

#include "base/unicode.h"

namespace ingot::text {
namespace {

struct Alphabet {
  std::array<char32_t, 256> character_of{};
  std::array<int16_t, 512> byte_of{};  // -1 outside the alphabet
};

/// Printable Latin-1 stands for itself, and the other bytes take the code points from 256 on.
constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.byte_of.fill(-1);
  char32_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const char32_t character = printable ? static_cast<char32_t>(byte) : spare++;
    alphabet.character_of[byte] = character;
    alphabet.byte_of[character] = byte;
  }
  return alphabet;
}();

}  // namespace

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const uint8_t byte : bytes) append_utf8(kAlphabet.character_of[byte], spelling);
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

}  // namespace ingot::text
