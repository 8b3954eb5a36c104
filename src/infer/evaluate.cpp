#include "infer/evaluate.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"
#include "params/tensors.h"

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

/// The data ranks take the passes in turn, and all get the total.
Score score_passes(const model::Decoder& model, int64_t count,
                   const std::function<data::Batch(int64_t)>& batch_of) {
  parallel::Group& ranks = *model.store().options().groups.data;
  std::array<double, 2> own{};
  for (int64_t first = 0; first < count; first += ranks.size()) {
    const int64_t pass = first + ranks.rank();
    const auto batch = pass < count ? batch_of(pass) : data::Batch();
    own[0] += model.score(batch);
    own[1] += static_cast<double>(batch.counted_targets());
  }
  const auto sums = tensors::from_values<double>(own, at::kCPU);
  ranks.all_reduce(sums, parallel::Reduction::kSum).wait();
  return {.nll = sums[0].item<double>(), .tokens = sums[1].item<int64_t>()};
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
  config::ChangedKeys changed{config::changed_keys(*this), "eval."};
  changed.warn_if(!scores_rows, {"rows"}, "it is for token files and chats");
  changed.warn_if(!scores_text, {"max_documents", "max_words"}, "it is for text");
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

data::Batch TextWindows::batch_of(std::span<const Window> windows) const {
  // Windows lie end to end in one row; their positions keep them apart.
  data::Batch batch{.rows = 1};
  for (const Window& window : windows) {
    for (int32_t position = 0; position < window.length; ++position) {
      batch.inputs.push_back(ids_[window.first + position]);
      batch.targets.push_back(ids_[window.first + position + 1]);
      batch.positions.push_back(position);
    }
  }
  batch.length = round_up(std::ssize(batch.inputs), kPassGrain);
  batch.inputs.resize(batch.length, 0);
  batch.targets.resize(batch.length, data::kIgnored);
  batch.positions.resize(batch.length, 0);
  return batch;
}

Score TextWindows::score(const model::Decoder& model,
                         const std::function<void(int64_t)>& report) const {
  std::vector<std::span<const Window>> passes;
  std::vector<int64_t> ends;  // in tokens
  int64_t done = 0;
  for (auto window = windows_.begin(); window != windows_.end();) {
    const auto first = window;
    int64_t length = window->length;
    while (++window != windows_.end() && length + window->length <= kTokensPerPass)
      length += window->length;
    passes.emplace_back(first, window);
    ends.push_back(done += length);
  }
  Score score = totals_;
  score.nll = score_passes(model, std::ssize(passes), [&](int64_t pass) {
                if (report) report(ends[pass]);
                return batch_of(passes[pass]);
              }).nll;
  return score;
}

Score score_rows(const model::Decoder& model, const data::Rows& rows, int64_t count,
                 const std::function<void(int64_t)>& report) {
  const int64_t per_pass = ceil_div(kTokensPerPass, rows.length());
  return score_passes(model, ceil_div(count, per_pass), [&](int64_t pass) {
    const int64_t end = std::min((pass + 1) * per_pass, count);
    if (report) report(end * rows.length());
    return rows.read(pass * per_pass, end - pass * per_pass);
  });
}

}  // namespace ingot::infer
