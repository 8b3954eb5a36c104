#include <zlib.h>
#include <zstd.h>

#include <random>

#include "base/unicode.h"
#include "data/formats/reading.h"

namespace ingot::data {
namespace {

using test::opened;
using test::read_window;
using test::reading;
using test::records;
using test::refuses;
using test::repeated;
using test::Strings;

std::string gzip(const std::string& text) {
  const test::Scratch scratch;
  const auto path = scratch.path() / "file";
  gzFile file = gzopen(path.c_str(), "wb1");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_file(path);
}

std::string zstd(const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string utf16(const std::string& text) {
  std::string bytes = "\xFF\xFE";
  for (const char16_t unit : fs::path(text).u16string()) {
    bytes += {static_cast<char>(unit & 0xFF), static_cast<char>(unit >> 8)};
  }
  return bytes;
}

/// The same text as people save it. It has no character beyond ASCII but ö and 🙂.
Strings savings(const std::string& text) {
  const auto head = text.substr(0, text.size() / 2);
  const auto tail = text.substr(head.size());
  const auto windows = replaced(text, "\n", "\r\n");
  return {text,
          "\uFEFF" + windows,
          utf16(windows),
          gzip(head) + gzip(tail) + std::string(9, '\0'),
          zstd(head) + zstd(tail),
          gzip(utf16(text))};
}

Strings random_texts(size_t count) {
  std::mt19937 random(1);
  const Strings pieces = {"a", "word", " ", " ", "\n", "\"", ",", "ö", "🙂", "\\", "]"};
  Strings texts(count, "x");
  for (auto& text : texts) {
    for (size_t left = random() % (random() % 10 == 0 ? 400 : 20); left > 0; --left) {
      text += pieces[random() % pieces.size()];
    }
  }
  return texts;
}

/// Cuts before a space, under the rules of `Tokenizer::next_cut`.
size_t before_space(std::string_view text, size_t from) {
  constexpr size_t kContext = 256;
  const size_t cut = text.find(' ', std::max(from, kContext));
  return cut != text.npos && cut + kContext <= text.size() ? cut : text.npos;
}

/// Reads each window forwards, then backwards and in a fresh file, and expects the same.
Strings records_in_any_order(const std::string& name, const std::string& bytes,
                             const ReadOptions& options) {
  const auto file = opened(name, bytes, options);
  std::vector<Strings> windows;
  double share = 0;
  for (Strings found; read_window(*file, std::ssize(windows), found); found.clear()) {
    windows.push_back(found);
    EXPECT_GE(file->share_read(), std::exchange(share, file->share_read()));
  }
  EXPECT_EQ(share, 1);
  EXPECT_EQ(file->windows().value_or(windows.size()), windows.size());
  const auto fresh = opened(name, bytes, options);
  Strings all;
  for (int64_t window = std::ssize(windows) - 1; window >= 0; --window) {
    Strings found;
    EXPECT_TRUE(read_window(*fresh, window, found));
    EXPECT_EQ(found, windows[window]);
    all.insert(all.begin(), found.begin(), found.end());
  }
  return all;
}

TEST(Windows, HoldEachRowOnceWhateverTheirSizeAndOrder) {
  const auto texts = random_texts(60);
  std::string lines;
  std::string csv = "id,text\n";
  for (const auto& text : texts) {
    lines += json_line({{"text", text}});
    csv += "1,\"" + replaced(text, "\"", "\"\"") + "\"\n";
  }
  for (const auto& [name, clean] :
       {std::pair{"a.jsonl", lines}, {"a.csv", csv}, {"a.json", json_page(texts)}}) {
    for (const auto& bytes : savings(clean)) {
      for (const int64_t size : {int64_t{37}, int64_t{500}, std::ssize(clean), int64_t{1} << 20}) {
        EXPECT_EQ(records_in_any_order(name, bytes, {.window_bytes = size}), texts) << name << size;
      }
    }
  }
}

TEST(Windows, OfAPlainTextJoinToItAndStartAtCuts) {
  std::string text;
  for (const auto& part : random_texts(150)) text += part;
  text.insert(character_start(text, 3000), repeated("ö", 2000));
  for (const auto& bytes : savings(text)) {
    for (const int64_t size : {101, 1500}) {
      const auto parts =
          records_in_any_order("a.txt", bytes, {.window_bytes = size, .next_cut = before_space});
      ASSERT_GT(parts.size(), 3);
      std::string joined;
      for (const auto& part : parts) {
        EXPECT_TRUE(joined.empty() || part.starts_with(' '));
        joined += part;
      }
      EXPECT_EQ(joined, text);
    }
    EXPECT_EQ(records("notes", bytes, {.window_bytes = 100}), Strings{text});
  }
  EXPECT_EQ(records("a.txt", ""), Strings{""});
}

TEST(Windows, OnlyTheFirstPartOpensATextAndOnlyTheLastClosesIt) {
  const auto file =
      opened("a.txt", repeated("word ", 620), {.window_bytes = 1000, .next_cut = before_space});
  std::string marks;
  const auto note = [&](const Record& part) {
    marks += {part.opens ? '(' : '.', part.closes ? ')' : '.'};
    return true;
  };
  for (int64_t window = 0; file->read(window, note);) ++window;
  EXPECT_EQ(marks, "(....)");
}

TEST(Windows, AreCountedOnlyWhereAnyOfThemIsQuickToReach) {
  const auto lines = repeated("{\"text\": \"abc\"}\n", 10);
  const ReadOptions small{.window_bytes = 16};
  EXPECT_EQ(opened("a.jsonl", lines, small)->windows(), 10);
  EXPECT_EQ(opened("a.json", utf16(lines), small)->windows(), 10);
  EXPECT_EQ(opened("a.jsonl.gz", gzip(lines), small)->windows(), std::nullopt);
  EXPECT_EQ(opened("a.csv", repeated("text\n", 10), small)->windows(), std::nullopt);
  EXPECT_EQ(opened("a.jsonl.gz", gzip(lines))->windows(), 1);
}

TEST(Encodings, Windows1252MayShowOnlyLateInAFile) {
  const std::string head(1'100'000, 'a');
  const ReadOptions options{.next_cut = before_space};
  EXPECT_EQ(records("a.txt", head + "caf\xE9", options), Strings{head + "café"});
  const auto row = [](const std::string& text) { return "{\"text\": \"" + text + "\"}\n"; };
  EXPECT_EQ(records("a.jsonl", row(head) + row("\x84Ja") + row("gro\xDF\x93")),
            (Strings{head, "„Ja", "groß“"}));
  EXPECT_THAT(reading("a.txt", "ö" + head + "\ncaf\xE9", options), refuses("a.txt:2", "(0xe9)"));
  EXPECT_THAT(reading("a.jsonl", row("\xF6" + head) + row("Grüße, Jürgen Müller")),
              refuses("a.jsonl:2", "goes on as UTF-8"));
}

TEST(Encodings, AnotherCodePageIsRefusedAtOpening) {
  const auto cyrillic = "text\n" + repeated("\xEF\xF0\xE8\xE2\xE5\xF2\n", 20);
  EXPECT_THAT([&] { opened("a.csv", cyrillic, {.skip_bad_rows = true}); },
              refuses("a.csv", "iconv"));
}

TEST(Encodings, ABrokenTextOfOneWindowCanBeSkipped) {
  EXPECT_THAT(reading("a.txt", "schön\nsch\xF6n"), refuses("a.txt:2", "byte 10 (0xf6)"));
  EXPECT_EQ(records("a.txt", "schön\nsch\xF6n", {.skip_bad_rows = true}),
            Strings{"bad at a.txt:2"});
}

TEST(PackedFiles, DamageIsNeverSkipped) {
  const auto lines = repeated("{\"text\": \"abc\"}\n", 100);
  for (const auto& packed : {gzip(lines), zstd(lines)}) {
    const ReadOptions options{.skip_bad_rows = true};
    EXPECT_THAT(reading("a.jsonl.gz", packed.substr(0, packed.size() - 1), options),
                refuses("a.jsonl.gz", "cut short"));
    EXPECT_THAT(reading("a.jsonl.gz", packed + "more bytes", options), refuses("damaged"));
  }
  EXPECT_THAT(reading("a.jsonl.gz", gzip(lines + "oops")), refuses("a.jsonl.gz:101"));
  EXPECT_EQ(records("a.jsonl.gz", lines).size(), 100);  // as a browser may leave it
}

TEST(Limits, ARowOf50MegabytesIsRead) {
  const std::string text(50'000'000, 'a');
  EXPECT_TRUE(records("a.json", "{\"text\": \"" + text + "\"}\n{\"text\": \"b\"}") ==
              (Strings{text, "b"}));
}

TEST(Limits, AnEndlessRowIsRefused) {
  const auto endless = repeated(zstd(std::string(10'000'000, 'a')), 10'000);
  const ReadOptions options{.skip_bad_rows = true, .next_cut = before_space};
  EXPECT_THAT(reading("a.jsonl.zst", endless, options), refuses("a.jsonl.zst:1", "250 MB"));
  EXPECT_THAT(reading("a.json.zst", zstd("[\"") + endless, options), refuses("250 MB"));
  EXPECT_THAT(reading("a.csv.zst", zstd("text\n\"") + endless, options),
              refuses("a.csv.zst:2", "250 MB"));
  EXPECT_THAT(reading("a.txt.zst", endless, options), refuses("250 MB"));
}

}  // namespace
}  // namespace ingot::data
