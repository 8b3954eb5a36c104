#include "text/bpe_trainer.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <queue>

#include "base/error.h"
#include "base/unicode.h"
#include "text/byte_alphabet.h"

namespace ingot::text {
namespace {

constexpr int kBytes = 256;

/// Words as Llama 3 has them: letters after at most one other sign, up to three digits, signs, or
/// white space. Marks count as letters here, which keeps the words of Indic scripts whole.
constexpr std::string_view kWordPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// Words as lists of tokens, and how often each pair of neighbours occurs in them.
class Corpus {
 public:
  using Pair = std::pair<TokenId, TokenId>;

  void add(std::string_view bytes, int64_t count) {
    Word word{.count = count};
    for (const uint8_t byte : bytes) word.tokens.push_back(byte);
    for (size_t index = 1; index < bytes.size(); ++index) {
      gain({word.tokens[index - 1], word.tokens[index]}, count, words_.size());
    }
    words_.push_back(std::move(word));
  }

  /// The most frequent pair; of several, that of the earliest tokens.
  std::optional<Pair> take_best() {
    for (const Pair& pair : std::exchange(grown_, {})) {
      Tally& tally = tally_of(pair);
      tally.has_grown = false;
      queue_.push({tally.count, pair});
    }
    // A count that has fallen since is corrected when its turn comes.
    while (!queue_.empty()) {
      const Candidate best = queue_.top();
      queue_.pop();
      const int64_t count = tally_of(best.pair).count;
      if (count > 0 && count == best.count) return best.pair;
      if (count > 0 && count < best.count) queue_.push({count, best.pair});
    }
    return std::nullopt;
  }

  void merge(Pair pair, TokenId result) {
    for (const uint32_t word : std::exchange(tally_of(pair).words, {}))
      merge_in(word, pair, result);
  }

 private:
  struct Word {
    std::vector<TokenId> tokens;
    int64_t count;
  };
  struct Tally {
    int64_t count = 0;
    std::vector<uint32_t> words;  // that hold the pair, or did
    bool has_grown = false;
  };
  struct Candidate {
    int64_t count;
    Pair pair;

    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count : pair > other.pair;
    }
  };

  Tally& tally_of(Pair pair) { return tallies_[pair_key(pair.first, pair.second)]; }

  void gain(Pair pair, int64_t count, size_t word) {
    Tally& tally = tally_of(pair);
    tally.count += count;
    if (tally.words.empty() || tally.words.back() != word) {
      tally.words.push_back(static_cast<uint32_t>(word));
    }
    if (!std::exchange(tally.has_grown, true)) grown_.push_back(pair);
  }

  void merge_in(uint32_t word, Pair pair, TokenId result) {
    std::vector<TokenId>& tokens = words_[word].tokens;
    const int64_t count = words_[word].count;
    const auto move_count = [&](Pair from, Pair to) {
      tally_of(from).count -= count;
      gain(to, count, word);
    };
    size_t kept = 0;
    for (size_t index = 0; index < tokens.size(); ++index) {
      if (index + 1 == tokens.size() || Pair(tokens[index], tokens[index + 1]) != pair) {
        tokens[kept++] = tokens[index];
        continue;
      }
      tally_of(pair).count -= count;
      if (kept > 0) move_count({tokens[kept - 1], pair.first}, {tokens[kept - 1], result});
      if (++index + 1 < tokens.size()) {
        move_count({pair.second, tokens[index + 1]}, {result, tokens[index + 1]});
      }
      tokens[kept++] = result;
    }
    tokens.resize(kept);
  }

  std::vector<Word> words_;
  FlatMap<Tally> tallies_;
  std::vector<Pair> grown_;  // since the last turn
  std::priority_queue<Candidate> queue_;
};

void check_special(const std::string& content) {
  const bool is_text = !content.empty() && valid_utf8_prefix(content) == content.size();
  if (is_text && character_size(content[0]) < content.size()) return;
  throw InputError({
      .place = "--special",
      .cause = fmt::format("\"{}\" is not UTF-8 text of two characters or more", content),
      .fix = "give a marker that ordinary text lacks, such as '<|im_start|>'",
  });
}

}  // namespace

BpeTrainer::BpeTrainer(int64_t size, const std::vector<std::string>& special_tokens)
    : size_(size),
      bpe_{.word_pattern = std::string(kWordPattern)},
      words_(kWordPattern, "words"),
      specials_{{.content = std::string(kEndOfText)}} {
  for (const auto& content : special_tokens) {
    check_special(content);
    if (std::ranges::count(specials_, content, &AddedToken::content) > 0) continue;
    specials_.push_back({.content = content});
    bpe_.special_tokens.push_back(content);
  }
  for (const auto& token : specials_) special_finder_.add(token.content, token);
  if (const int64_t least = kBytes + std::ssize(specials_); size < least) {
    throw InputError({
        .place = "--vocab",
        .cause =
            fmt::format("{} tokens are too few for the 256 bytes and the special tokens", size),
        .fix = fmt::format("give at least {}", least),
    });
  }
}

void BpeTrainer::count(std::string_view text, Counts& counts) const {
  // A longer word counts in parts, since each merge goes through all of a word.
  constexpr size_t kLongestWord = 128;
  std::string word;
  special_finder_.split(text, [&](Extent extent, std::optional<TokenId> special) {
    if (special) return;
    const auto plain = text.substr(extent.begin, extent.end - extent.begin);
    words_.for_each_match(plain, [&](Regex::Match match) {
      for (size_t begin = match.begin; begin + 1 < match.end; begin += kLongestWord) {
        ++counts[word.assign(plain, begin, std::min(kLongestWord, match.end - begin))];
      }
    });
  });
}

void BpeTrainer::count(std::span<const std::string> texts, int threads) {
  counts_.resize(std::max<size_t>(counts_.size(), threads));
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (const std::string& text : texts) count(text, counts_[omp_get_thread_num()]);
}

TokenizerFiles BpeTrainer::learn() const {
  // A word that several threads saw is added several times, which sums to the same.
  Corpus corpus;
  for (const auto& counts : counts_) {
    for (const auto& [word, count] : counts) corpus.add(word, count);
  }
  std::vector<std::string> tokens;
  for (int byte = 0; byte < kBytes; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  std::unordered_map<std::string, TokenId> ids;
  ByteLevelBpe bpe = bpe_;
  while (std::ssize(tokens) + std::ssize(specials_) < size_) {
    const auto pair = corpus.take_best();
    if (!pair) break;
    const std::string joined = tokens[pair->first] + tokens[pair->second];
    if (std::ranges::count(specials_, spell_bytes(joined), &AddedToken::content) > 0) continue;
    bpe.merges.emplace_back(tokens[pair->first], tokens[pair->second]);
    const auto [entry, is_new] = ids.emplace(joined, static_cast<TokenId>(tokens.size()));
    if (is_new) tokens.push_back(joined);
    corpus.merge(*pair, entry->second);
  }
  return byte_level_files(bpe);
}

}  // namespace ingot::text
