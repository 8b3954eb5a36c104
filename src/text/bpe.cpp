#include "text/byte_alphabet.h"
#include "text/characters.h"
#include "text/merges.h"
#include "text/model.h"
#include "text/node.h"

namespace ingot::text {
namespace {

/// "left right" or ["left", "right"].
std::optional<std::pair<std::string_view, std::string_view>> read_pair(
    simdjson::dom::element item) {
  std::string_view left;
  std::string_view right;
  if (item.get(left) == simdjson::SUCCESS) {
    const size_t space = left.find(' ');
    if (space == std::string_view::npos) return std::nullopt;
    return std::pair(left.substr(0, space), left.substr(space + 1));
  }
  simdjson::dom::array pair;
  if (item.get(pair) || pair.size() != 2 || pair.at(0).get(left) || pair.at(1).get(right)) {
    return std::nullopt;
  }
  return std::pair(left, right);
}

class Bpe final : public Model {
 public:
  Bpe(const Node& node, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        marks_{.prefix = node.optional_insert("continuing_subword_prefix"),
               .suffix = node.optional_insert("end_of_word_suffix")},
        fallback_(node, vocabulary),
        fuse_unknown_(node.flag("fuse_unk", false)),
        ignore_merges_(node.flag("ignore_merges", false)),
        is_local_(!ignore_merges_ && !is_marked()) {
    if (const auto dropout = node.find("dropout"); dropout && dropout->number() != 0) {
      dropout->unsupported("BPE dropout is not supported");
    }
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      const auto spelling = vocabulary.spelling(id);
      if (spelling.empty() || character_size(spelling[0]) != spelling.size()) continue;
      if (const auto own = vocabulary.find_in_model(spelling)) {
        characters_[first_character(spelling)] = *own;
      }
    }
    // Byte-level files often name an unknown token that they neither have nor need.
    if (const auto name = node.find("unk_token")) {
      marks_.unknown =
          knows_every_byte() ? vocabulary.find_in_model(name->text()) : vocabulary.named_by(*name);
    }
    read_merges(node.at("merges"));
  }

  void encode(std::string_view word, std::vector<TokenId>& ids) const override {
    if (const auto whole = ignore_merges_ ? vocabulary_.find_in_model(word) : std::nullopt) {
      return ids.push_back(*whole);
    }
    constexpr size_t kFirstWindow = 1024;
    const size_t first = ids.size();
    for (size_t window = kFirstWindow;; window *= 4) {
      append_symbols(word, ids);
      if (merges_.apply(ids, first, window)) return;
      ids.resize(first);
    }
  }

  bool separates(char32_t left, char32_t right) const override {
    if (!is_local_ || joints_.find(pair_key(left, right)) != nullptr) return false;
    // An unknown token could be carried past characters that are written as bytes.
    if (characters_.find(right) != nullptr) return has_symbols(left);
    return has_symbols(right) && (characters_.find(left) != nullptr || fallback_.is_complete());
  }

  Marks marks() const override { return marks_; }

 private:
  bool is_marked() const { return !marks_.prefix.empty() || !marks_.suffix.empty(); }

  bool has_symbols(char32_t character) const {
    return characters_.find(character) != nullptr || fallback_.covers(utf8(character));
  }

  bool knows_every_byte() const {
    return std::ranges::all_of(std::views::iota(0, 256), [this](int byte) {
      return has_symbols(first_character(spell_byte(static_cast<char>(byte))));
    });
  }

  void read_merges(const Node& list) {
    std::string joined;
    size_t rank = 0;
    for (const auto item : list.array()) {
      const auto fail = [&](std::string_view why) {
        list.malformed(fmt::format("merge {}, {:.80}, {}", rank, simdjson::minify(item), why));
      };
      const auto id_of = [&](std::string_view spelling) {
        const auto id = vocabulary_.find_in_model(spelling);
        if (!id) fail(fmt::format("needs \"{:.80}\", which is not in the vocabulary", spelling));
        return *id;
      };
      const auto [left, right] = read_pair(item).value_or(std::pair("", ""));
      if (left.empty() || right.empty()) fail("is not a pair of tokens");
      joined.assign(left).append(right.substr(std::min(marks_.prefix.size(), right.size())));
      const std::array ids = {id_of(left), id_of(right), id_of(joined)};
      merges_.add(ids[0], ids[1], ids[2]);
      joints_[pair_key(last_character(left), first_character(right))] = true;
      // Such tokens stand for other characters than they are spelled with.
      if (fallback_byte(left) || fallback_byte(right)) is_local_ = false;
      ++rank;
    }
  }

  void append_symbols(std::string_view word, std::vector<TokenId>& ids) const {
    // As in the library, an unknown token waits for the next known one, even past fallback bytes.
    bool unknown_waits = false;
    const auto flush = [&] {
      if (std::exchange(unknown_waits, false)) ids.push_back(*marks_.unknown);
    };
    std::string marked;
    for_each_character(word, [&](char32_t character, std::string_view spelling) {
      std::optional<TokenId> id;
      if (is_marked()) {
        marked.assign(spelling.begin() == word.begin() ? "" : marks_.prefix).append(spelling);
        if (spelling.end() == word.end()) marked += marks_.suffix;
        spelling = marked;
        id = vocabulary_.find_in_model(spelling);
      } else if (const TokenId* known = characters_.find(character)) {
        id = *known;
      }
      if (id) {
        flush();
        ids.push_back(*id);
      } else if (!fallback_.append(spelling, ids) && marks_.unknown) {
        if (!fuse_unknown_) flush();
        unknown_waits = true;
      }
    });
    flush();
  }

  const Vocabulary& vocabulary_;
  Marks marks_;
  ByteFallback fallback_;
  bool fuse_unknown_;
  bool ignore_merges_;
  bool is_local_;  // tokens depend on no ends of the word, and merge only at `joints_`
  FlatMap<TokenId> characters_;
  Merges merges_;
  FlatMap<bool> joints_;  // the pairs of characters that some merge brings together
};

}  // namespace

std::unique_ptr<const Model> make_bpe(const Node& node, const Vocabulary& vocabulary) {
  return std::make_unique<Bpe>(node, vocabulary);
}

}  // namespace ingot::text
