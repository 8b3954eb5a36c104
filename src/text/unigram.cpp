#include <algorithm>
#include <bit>
#include <cmath>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/model.h"
#include "text/node.h"
#include "text/trie.h"

namespace ingot::text {
namespace {

/// The library's JSON parser rounds a number's digits and then divides them by a power of ten.
/// That is off by a last bit for many scores, which decides between orders of the same tokens.
double as_the_library_reads(double score) {
  const std::string text = fmt::to_string(score);
  const size_t point = text.find('.');
  if (point == std::string::npos || text.find('e') != std::string::npos) return score;
  const std::string digits = text.substr(0, point) + text.substr(point + 1);
  return static_cast<double>(std::stoll(digits)) / std::pow(10.0, text.size() - point - 1);
}

/// Finds the tokens with the largest sum of scores.
class Unigram final : public Model {
 public:
  Unigram(const Node& node, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), fallback_(node, vocabulary) {
    for (const auto item : node.at("vocab").array()) {
      const auto id = static_cast<TokenId>(scores_.size());
      const auto spelling = vocabulary.spelling(id);
      scores_.push_back(as_the_library_reads(item.at(1).get_double()));
      if (!spelling.empty()) tokens_.set(spelling, id);
      reach_ = std::max(reach_, std::bit_ceil(spelling.size() + 1));
    }
    if (scores_.empty()) node.malformed("the vocabulary is empty");
    constexpr double kUnknownPenalty = 10;
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (const auto id = node.find("unk_id")) {
      unknown_ = static_cast<TokenId>(id->count(scores_.size() - 1));
    }
  }

  void encode(std::string_view word, std::vector<TokenId>& ids) const override {
    const std::vector<TokenId> last_tokens = search(word);
    const size_t first = ids.size();
    for (size_t end = word.size(); end > 0;) {
      size_t begin = end;
      while (begin > 0 && (last_tokens[begin] == kNoToken || last_tokens[begin] == unknown_)) {
        begin = start_of(word, begin, last_tokens[begin]);
      }
      if (begin < end) {
        append_unknown_backwards(word.substr(begin, end - begin), ids);
        end = begin;
      } else {
        ids.push_back(last_tokens[end]);
        end = start_of(word, end, last_tokens[end]);
      }
    }
    std::ranges::reverse(std::span(ids).subspan(first));
  }

  Marks marks() const override { return {.unknown = unknown_}; }

 private:
  static constexpr TokenId kNoToken = -1;  // a character that has none
  static constexpr TokenId kUnreached = -2;

  /// For each end of a character, the last token of the best way to it.
  std::vector<TokenId> search(std::string_view word) const {
    std::vector<TokenId> last_tokens(word.size() + 1, kUnreached);
    std::vector<double> sums(reach_);  // a ring, since no token looks further back
    for (size_t begin = 0; begin < word.size(); begin += character_size(word[begin])) {
      const double before = sums[begin & (reach_ - 1)];
      const auto offer = [&](size_t size, TokenId id, double score) {
        double& best = sums[(begin + size) & (reach_ - 1)];
        if (last_tokens[begin + size] != kUnreached && before + score <= best) return;
        best = before + score;
        last_tokens[begin + size] = id;
      };
      bool is_known = false;
      tokens_.for_each_prefix(word.substr(begin), [&](size_t size, TokenId id) {
        is_known |= size == character_size(word[begin]);
        offer(size, id, scores_[id]);
      });
      if (!is_known) offer(character_size(word[begin]), kNoToken, unknown_score_);
    }
    return last_tokens;
  }

  size_t start_of(std::string_view word, size_t end, TokenId id) const {
    return id == kNoToken ? character_start(word, end - 1) : end - vocabulary_.spelling(id).size();
  }

  void append_unknown_backwards(std::string_view run, std::vector<TokenId>& ids) const {
    if (const auto id = vocabulary_.find_in_model(run)) {
      ids.push_back(*id);
    } else if (fallback_.append(run, ids)) {
      std::ranges::reverse(std::span(ids).last(run.size()));
    } else if (unknown_) {
      ids.push_back(*unknown_);
    }
  }

  const Vocabulary& vocabulary_;
  ByteFallback fallback_;
  Trie tokens_;
  std::vector<double> scores_;
  std::optional<TokenId> unknown_;
  double unknown_score_ = 0;
  size_t reach_ = 8;  // a power of two above the bytes of any token or character
};

}  // namespace

std::unique_ptr<const Model> make_unigram(const Node& node, const Vocabulary& vocabulary) {
  return std::make_unique<Unigram>(node, vocabulary);
}

}  // namespace ingot::text
