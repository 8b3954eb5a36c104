#include "base/unicode.h"

#include "support/scratch.h"

namespace ingot {
namespace {

using namespace std::string_literals;
using test::refuses;

template <class Unit>
std::string wide_bytes(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t index = 0; index < sizeof(Unit); ++index) {
      bytes += static_cast<char>(unit >> 8 * (big_endian ? sizeof(Unit) - 1 - index : index));
    }
  }
  return bytes;
}

std::string read_back(std::string_view bytes) {
  return read_text_file(test::Scratch().write("a.txt", bytes));
}

auto reading(const std::string& bytes) {
  return [bytes] { read_back(bytes); };
}

TEST(TextFiles, EveryUnicodeEncodingGivesTheCleanText) {
  const std::string clean = "Grüße 🙂\nline two\n";
  EXPECT_EQ(read_back(clean), clean);
  EXPECT_EQ(read_back("\uFEFFGrüße 🙂\r\nline two\r\n"), clean);
  for (const bool big : {false, true}) {
    EXPECT_EQ(read_back(wide_bytes<char16_t>(u"\uFEFFGrüße 🙂\r\nline two\r\n", big)), clean);
    EXPECT_EQ(read_back(wide_bytes<char16_t>(u"Grüße 🙂\nline two\n", big)), clean);
    EXPECT_EQ(read_back(wide_bytes<char16_t>(u"раз, два, три", big)), "раз, два, три");
    EXPECT_EQ(read_back(wide_bytes<char32_t>(U"\uFEFFGrüße 🙂\nline two\n", big)), clean);
  }
  EXPECT_EQ(read_back(""), "");
}

TEST(TextFiles, Windows1252IsConvertedEvenWhereItLooksLikeUtf8) {
  EXPECT_EQ(read_back("5 \x80 \x96 sch\xF6n\r\n"), "5 € – schön\n");
  EXPECT_EQ(read_back("\x84gro\xDF\x93"), "„groß“");
}

TEST(TextFiles, StrayControlCharactersAreKept) {
  for (const auto& text : {"a\0b\x1B[31m\rc\x07"s, "one\0two\0three and four"s}) {
    EXPECT_EQ(read_back(text), text);
  }
}

TEST(TextFiles, ABrokenCharacterIsReportedWithItsPlace) {
  EXPECT_THAT(reading("schön\nsch\xF6n\n"), refuses("a.txt:2", "byte 10 (0xf6)"));
  EXPECT_THAT(reading("\uFEFFsch\xF6n"), refuses("a.txt:1", "not valid UTF-8"));
  EXPECT_THAT(reading("\xFF\xFEx\0y"s), refuses("UTF-16", "ends inside a character"));
  EXPECT_THAT(reading("\xFF\xFEx\0\0\xDC"s), refuses("UTF-16", "0xdc00"));
}

TEST(TextFiles, WhatIsNotTextIsNamed) {
  EXPECT_THAT(reading("\x1F\x8B\x08"), refuses("gzip"));
  EXPECT_THAT(reading("PAR1\x15\x04"), refuses("Parquet"));
  EXPECT_THAT(reading("version https://git-lfs.github.com/spec/v1\n"), refuses("Git LFS"));
  EXPECT_THAT(reading(std::string(100, '\0')), refuses("binary"));
  std::string noise;
  for (int index = 0; index < 1000; ++index) noise += static_cast<char>(index * 37);
  EXPECT_THAT(reading(noise), refuses("binary"));
}

TEST(TextFiles, OtherCodePagesAreNotTakenForWindows1252) {
  std::string cyrillic;
  for (int word = 0; word < 20; ++word) cyrillic += "\xEF\xF0\xE8\xE2\xE5\xF2 ";
  EXPECT_THAT(reading(cyrillic), refuses("encoding", "iconv"));
  EXPECT_THAT(reading("gr\x81n"), refuses("encoding", "0x81"));
}

TEST(Utf8, OnlyAnUnfinishedLastCharacterIsHeldBack) {
  const std::string text = "aé€🙂";
  const size_t expected[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10};
  for (size_t length = 0; length <= text.size(); ++length) {
    EXPECT_EQ(complete_utf8_prefix(text.substr(0, length)), expected[length]);
  }
  EXPECT_EQ(complete_utf8_prefix("a\xFF"), 2);
  EXPECT_EQ(complete_utf8_prefix("\x80\x80\x80\x80"), 4);
}

TEST(Utf8, TheValidPrefixEndsAtTheFirstFault) {
  std::string text;
  while (text.size() < 10'000) text += "€";
  EXPECT_EQ(valid_utf8_prefix(text), text.size());
  for (const char* fault : {"\xC0\x80", "\xED\xA0\x80", "\xE2\x82", "\x80"}) {
    EXPECT_EQ(valid_utf8_prefix(text + fault + text), text.size());
    EXPECT_EQ(valid_utf8_prefix(text + fault), text.size());
  }
}

}  // namespace
}  // namespace ingot
