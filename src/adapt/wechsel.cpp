// WECHSEL: Minixhofer, Paischer and Rekabsaz, 2022. A new token mixes the old ones that mean the
// same, by word vectors of the two languages.
#include <ATen/ops/linalg_svd.h>
#include <fmt/format.h>

#include <set>
#include <unordered_map>

#include "adapt/cosines.h"
#include "adapt/row_plan.h"
#include "adapt/words/dictionary.h"
#include "base/error.h"

namespace ingot::adapt {
namespace {

/// The vectors of one language's tokens and of its side of the dictionary, each word once. So "the"
/// and " the" tie exactly, however a product rounds.
class Language {
 public:
  Language(const Lexicon& lexicon, std::span<const std::string> entries, const FileName& file) {
    std::vector<std::string> words;
    std::unordered_map<std::string_view, size_t> known;
    const auto number_of = [&](std::string_view word) {
      const auto [entry, is_new] = known.emplace(word, words.size());
      if (is_new) words.emplace_back(word);
      return entry->second;
    };
    for (const auto& token : lexicon.tokens) number_of(token.word());
    for (const auto& entry : entries) entry_words.push_back(number_of(entry));
    vectors = fetch_vectors(file, words);

    std::unordered_map<size_t, int32_t> slot_of;
    for (const auto& token : lexicon.tokens) {
      const size_t word = number_of(token.word());
      if (!vectors.has(word)) continue;
      const auto [entry, is_new] = slot_of.emplace(word, token_words.size());
      if (is_new) token_words.push_back(word);
      ids.push_back(token.id);
      slots.push_back(entry->second);
    }
    if (!ids.empty()) return;
    throw InputError({.place = file.shown(),
                      .cause = "it has a vector for none of the tokenizer's words",
                      .fix = "give word vectors of the tokenizer's language"});
  }

  WordVectors vectors;
  std::vector<size_t> entry_words;  // the word of each entry
  std::vector<size_t> token_words;  // the words of tokens that have a vector
  std::vector<TokenId> ids;         // those tokens
  std::vector<int32_t> slots;       // where each one's word is in `token_words`
};

/// Orthogonal Procrustes: the rotation that takes source words nearest to their
/// translations.
at::Tensor rotation_between(const Language& source, const Language& target) {
  std::vector<size_t> from;
  std::vector<size_t> to;
  std::set<std::pair<size_t, size_t>> distinct;
  for (size_t pair = 0; pair < source.entry_words.size(); ++pair) {
    const size_t word = source.entry_words[pair];
    const size_t translation = target.entry_words[pair];
    if (source.vectors.listed[word] == 0 || target.vectors.listed[translation] == 0) continue;
    from.push_back(word);
    to.push_back(translation);
    distinct.emplace(word, translation);
  }
  if (std::ssize(distinct) < source.vectors.dim) {
    throw InputError({
        .key = "wechsel.dictionary",
        .cause = fmt::format("{} of its pairs are listed in both files of vectors, which is too "
                             "few to align {} dimensions",
                             distinct.size(), source.vectors.dim),
        .fix = "give a larger dictionary, with the model's language first on each line",
    });
  }
  constexpr size_t kBlockPairs = 1 << 13;
  at::Tensor product;
  for (size_t first = 0; first < from.size(); first += kBlockPairs) {
    const size_t count = std::min(kBlockPairs, from.size() - first);
    const auto part = stack_vectors(source.vectors, std::span(from).subspan(first, count))
                          .t()
                          .mm(stack_vectors(target.vectors, std::span(to).subspan(first, count)));
    product = product.defined() ? product.add_(part) : part;
  }
  const auto [u, singular, vh] = at::linalg_svd(product);
  return u.mm(vh);
}

}  // namespace

void plan_wechsel(const Swap& swap, RowPlan& plan) {
  const WechselConfig& wechsel = swap.config.wechsel;
  WordPairs pairs;
  if (const auto& file = wechsel.dictionary) {
    pairs = read_dictionary(file->fetch({".txt", ".tsv"}), file->shown());
  }
  const Language source(swap.source, pairs.source, *wechsel.source_vectors);
  const Language target(swap.target, pairs.target, *wechsel.target_vectors);
  if (source.vectors.dim != target.vectors.dim) {
    throw InputError({
        .key = "wechsel.target_vectors",
        .cause = fmt::format("its vectors have {} dimensions, and those of the source {}",
                             target.vectors.dim, source.vectors.dim),
        .fix = "give vectors of equal length; fastText's reduce_model shortens them",
    });
  }
  at::Tensor keys = stack_vectors(source.vectors, source.token_words);
  if (wechsel.dictionary) keys = keys.mm(rotation_between(source, target));

  std::vector<Mix> mixes(target.token_words.size());
  for_each_cosine_row(stack_vectors(target.vectors, target.token_words), keys,
                      swap.config.thread_count(), [&](int64_t query, auto cosines) {
                        mixes[query] = softmax_of_top(cosines, source.slots, wechsel.neighbors,
                                                      wechsel.temperature);
                        for (auto& term : mixes[query]) term.index = source.ids[term.index];
                      });
  for (size_t token = 0; token < target.ids.size(); ++token) {
    plan.rows[target.ids[token]].mix = mixes[target.slots[token]];
  }
}

}  // namespace ingot::adapt
