#include "infer/evaluate.h"

#include <algorithm>
#include <numbers>

#include "base/console.h"
#include "base/error.h"
#include "base/units.h"

namespace ingot::infer {
namespace {

constexpr int64_t kTokensPerPass = 2048;
/// Passes are padded to a multiple of this, since each new shape of product costs a compilation.
constexpr int64_t kPassGrain = 128;

/// The text before its `words`-th space.
std::string_view clip(std::string_view text, int64_t words) {
  for (size_t at = text.find(' '); at != std::string_view::npos; at = text.find(' ', at + 1)) {
    if (--words == 0) return text.substr(0, at);
  }
  return text;
}

text::TokenId start_token(const text::Tokenizer& tokenizer) {
  if (const auto id = tokenizer.start()) return *id;
  throw InputError({.key = "tokenizer",
                    .cause = "it has neither a BOS nor an EOS token to put before a scored text",
                    .fix = "name one as eos_token in its tokenizer_config.json"});
}

}  // namespace

void ScoringConfig::describe(config::Keys& key) {
  key("seq_len", seq_len,
      "The window that texts are scored in; auto is train.seq_len in a run, else the model's "
      "context up to 4096.")
      .at_least(1)
      .at_most(1 << 24)
      .incidental();
  key("max_documents", max_documents, "Score only this many non-empty documents.")
      .at_least(1)
      .incidental();
  key("max_words", max_words, "Cut each text just before this many spaces.")
      .at_least(1)
      .incidental();
  key("rows", rows, "Score only this many rows of token files or chats.").at_least(1).incidental();
}

void ScoringConfig::warn_of_idle_keys(bool scores_text, bool scores_rows) const {
  if (!scores_rows && rows)
    console::warn("eval.rows has no effect here: it is for token files and chats");
  if (!scores_text && (max_documents || max_words))
    console::warn("eval.max_documents and eval.max_words have no effect here: they are for text");
}

std::optional<double> Score::bits_per_byte() const {
  if (documents == 0) return std::nullopt;
  return nll / (std::numbers::ln2 * static_cast<double>(bytes));
}

std::optional<double> Score::nll_per_document() const {
  if (documents == 0) return std::nullopt;
  return nll / static_cast<double>(documents);
}

TextWindows::TextWindows(const text::Tokenizer& tokenizer, const ScoringConfig& config)
    : tokenizer_(&tokenizer), config_(config), start_(start_token(tokenizer)) {}

bool TextWindows::add(std::string_view text) {
  if (totals_.documents == config_.max_documents) return false;
  if (text.empty()) return true;
  if (config_.max_words) text = clip(text, *config_.max_words);
  const int64_t first = std::ssize(ids_);
  ids_.push_back(start_);
  tokenizer_->encode(text, ids_);
  const int64_t tokens = std::ssize(ids_) - first - 1;
  const int64_t length = config_.seq_len.value();
  for (int64_t done = 0; done < tokens; done += length) {
    windows_.push_back({first + done, std::min(length, tokens - done)});
  }
  totals_.tokens += tokens;
  totals_.bytes += std::ssize(text);
  totals_.long_documents += tokens > length ? 1 : 0;
  return ++totals_.documents != config_.max_documents;
}

Score TextWindows::score(const model::Decoder& model,
                         const std::function<void(int64_t)>& report) const {
  Score score = totals_;
  int64_t done = 0;
  // Windows lie end to end in one row; their positions keep them apart.
  for (auto window = windows_.begin(); window != windows_.end();) {
    data::Batch batch{.rows = 1};
    do {
      for (int32_t position = 0; position < window->length; ++position) {
        batch.inputs.push_back(ids_[window->first + position]);
        batch.targets.push_back(ids_[window->first + position + 1]);
        batch.positions.push_back(position);
      }
      batch.length += window->length;
    } while (++window != windows_.end() && batch.length + window->length <= kTokensPerPass);
    done += batch.length;
    batch.length = round_up(batch.length, kPassGrain);
    batch.inputs.resize(batch.length, 0);
    batch.targets.resize(batch.length, data::kIgnored);
    batch.positions.resize(batch.length, 0);
    score.nll += model.score(batch);
    if (report) report(done);
  }
  return score;
}

Score score_rows(const model::Decoder& model, const data::Rows& rows, int64_t count,
                 const std::function<void(int64_t)>& report) {
  const int64_t per_pass = ceil_div(kTokensPerPass, rows.length());
  Score score;
  for (int64_t first = 0; first < count; first += per_pass) {
    const auto batch = rows.read(first, std::min(per_pass, count - first));
    score.nll += model.score(batch);
    score.tokens += batch.counted_targets();
    if (report) report((first + batch.rows) * batch.length);
  }
  return score;
}

}  // namespace ingot::infer
