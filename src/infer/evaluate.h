#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "config/keys.h"
#include "data/rows.h"
#include "model/decoder.h"
#include "text/tokenizer.h"

namespace ingot::infer {

struct ScoringConfig {
  config::Auto<int64_t> seq_len;
  std::optional<int64_t> max_documents;
  std::optional<int64_t> max_words;
  std::optional<int64_t> rows;

  void describe(config::Keys& key);
  /// Of those that are set, but are for a kind of data that is not scored.
  void warn_of_idle_keys(bool scores_text, bool scores_rows) const;
};

struct Score {
  double nll = 0;  // the sum of -ln p over all targets
  int64_t tokens = 0;
  int64_t documents = 0;  // this and the rest are 0 unless only text was scored
  int64_t bytes = 0;
  int64_t long_documents = 0;  // that did not fit one window

  double loss() const { return nll / static_cast<double>(tokens); }
  /// The two figures that compare across tokenizers.
  std::optional<double> bits_per_byte() const;
  std::optional<double> nll_per_document() const;
};

/// Texts made ready for scoring. Each gets a start token and is cut into windows that see nothing
/// else, so that each of its tokens is a target exactly once.
class TextWindows {
 public:
  /// `config.seq_len` must be set. A tokenizer with no token to start a text is an InputError.
  TextWindows(const text::Tokenizer& tokenizer, const ScoringConfig& config);

  /// Skips an empty text. Returns false once max_documents is reached.
  bool add(std::string_view text);

  int64_t tokens() const { return totals_.tokens; }
  /// The ranks of the model share the work. `report` hears how far it has come, in tokens.
  Score score(const model::Decoder& model, const std::function<void(int64_t)>& report = {}) const;

 private:
  struct Window {
    int64_t first;  // in `ids_`, of its first input
    int64_t length;
  };

  data::Batch batch_of(std::span<const Window> windows) const;

  const text::Tokenizer* tokenizer_;
  ScoringConfig config_;
  text::TokenId start_;
  std::vector<text::TokenId> ids_;
  std::vector<Window> windows_;
  Score totals_;
};

/// Scores the first `count` rows on the targets that training would count. `report` hears of the
/// tokens done so far, padding included.
Score score_rows(const model::Decoder& model, const data::Rows& rows, int64_t count,
                 const std::function<void(int64_t)>& report = {});

}  // namespace ingot::infer
