// FOCUS: Dobler and de Melo, 2023. A new token mixes the shared tokens that it is used like.
#include <fmt/format.h>

#include <algorithm>

#include "adapt/cosines.h"
#include "adapt/row_plan.h"
#include "adapt/words/letters.h"
#include "adapt/words/token_vectors.h"
#include "base/error.h"

namespace ingot::adapt {
namespace {

Matches overlap_of(const Swap& swap) {
  const auto is_on = [&](Overlap kind) {
    return std::ranges::count(swap.config.focus.match, kind) > 0;
  };
  const Matches exact = exact_matches(swap.source, swap.target);
  const Matches fuzzy = fuzzy_matches(swap.source, swap.target);
  Matches matches(swap.target.size);
  for (const auto& token : swap.target.tokens) {
    const auto form = token.folded();
    const bool as_symbol =
        is_on(Overlap::kSymbols) && (token.is_special || (form && is_symbolic(*form)));
    auto& match = matches[token.id];
    if (as_symbol || is_on(Overlap::kExact)) match = exact[token.id];
    if (!match && (as_symbol || is_on(Overlap::kFuzzy))) match = fuzzy[token.id];
  }
  return matches;
}

/// By target id.
WordVectors auxiliary_vectors(const Swap& swap) {
  const FocusConfig& focus = swap.config.focus;
  std::vector<std::string> words(swap.target.size);
  for (const auto& token : swap.target.tokens) {
    words[token.id] = focus.level == Level::kToken ? token.spelling : std::string(token.word());
  }
  if (!focus.corpus) return fetch_vectors(*focus.vectors, words);
  data::DataConfig corpus = swap.config.data;
  corpus.train = focus.corpus;
  const CbowSettings settings{.dim = focus.dim,
                              .epochs = focus.epochs,
                              .min_count = focus.min_count,
                              .seed = swap.config.seed,
                              .threads = swap.config.thread_count()};
  const auto keep_at =
      focus.vectors ? std::optional<fs::path>(focus.vectors->source) : std::nullopt;
  const auto file = trained_token_vectors(corpus, swap.target_tokenizer, settings, keep_at);
  return read_vectors(*file, file->string(), words);
}

}  // namespace

void plan_focus(const Swap& swap, RowPlan& plan) {
  const FocusConfig& focus = swap.config.focus;
  const Matches matches = overlap_of(swap);
  const WordVectors vectors = auxiliary_vectors(swap);
  std::vector<size_t> anchors;
  std::vector<size_t> unmatched;
  for (size_t id = 0; id < matches.size(); ++id) {
    if (matches[id]) plan.rows[id].copy(*matches[id]);
    if (!vectors.has(id) || (focus.level == Level::kToken && vectors.listed[id] == 0)) continue;
    (matches[id] ? anchors : unmatched).push_back(id);
  }
  if (anchors.empty()) {
    throw InputError({
        .key = focus.corpus ? "focus.corpus" : "focus.vectors",
        .cause = fmt::format(
            "FOCUS has no anchors: {} new tokens match an old one, and none of them has a vector",
            std::ranges::count_if(matches, [](const auto& match) { return match.has_value(); })),
        .fix = focus.corpus ? "give more text, lower focus.min_count, or add to focus.match"
                            : "give vectors of this tokenizer's tokens, set "
                              "focus.level=word for vectors of words, or add to focus.match",
    });
  }
  for_each_cosine_row(stack_vectors(vectors, unmatched), stack_vectors(vectors, anchors),
                      swap.config.thread_count(), [&](int64_t query, auto cosines) {
                        Mix mix = sparsemax(cosines);
                        for (auto& term : mix) term.index = *matches[anchors[term.index]];
                        plan.rows[unmatched[query]].mix = std::move(mix);
                      });
}

}  // namespace ingot::adapt
