#include "data/record_source.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/checksum.h"
#include "base/units.h"
#include "data/pooler.h"

namespace ingot::data {
namespace {

Source::Kind kind_of(const SourceReader& source) {
  using Kind = Source::Kind;
  if (source.origin()) return source.origin()->chat ? Kind::kPreparedChats : Kind::kPreparedText;
  if (source.content() == Content::kTokens) return Kind::kTokenizedRows;
  return source.content() == Content::kChat ? Kind::kChats : Kind::kText;
}

/// Documents of one length are ready rows. Otherwise 19 in 20 should fit.
int64_t usual_seq_len(const Corpus& corpus) {
  constexpr int64_t kGrain = 64;
  constexpr int64_t kLongest = 4096;
  std::vector<int64_t> lengths;
  for (int64_t document = 0; document < corpus.documents(); ++document) {
    lengths.push_back(corpus.length(document) - 1);
  }
  std::ranges::sort(lengths);
  if (lengths.empty()) return 0;
  if (lengths.size() > 1 && lengths.front() == lengths.back()) return lengths.back();
  return std::min(round_up(lengths[lengths.size() * 19 / 20], kGrain), kLongest);
}

std::vector<text::TokenId> added_tokens_in(const Corpus& corpus, const text::Tokenizer& tokenizer) {
  constexpr int64_t kSampleDocuments = 200;
  std::set<text::TokenId> found;
  for (int64_t document = 0; document < std::min(corpus.documents(), kSampleDocuments);
       ++document) {
    std::vector<int32_t> ids(corpus.length(document));
    corpus.read(document, 0, ids);
    for (const int32_t id : ids) {
      if (tokenizer.is_added(id)) found.insert(id);
    }
  }
  return {found.begin(), found.end()};
}

class RecordSource final : public Source {
 public:
  RecordSource(std::shared_ptr<const Encoder> encoder, const Survey& survey)
      : encoder_(std::move(encoder)),
        span_(survey.span),
        corpus_(std::make_shared<Corpus>(Pooler::empty_corpus(encoder_->source()))) {
    const SourceReader& source = encoder_->source();
    const auto files = source.files_in(span_);
    facts_ = {.kind = kind_of(source),
              .name = name_files(files),
              .exact = !survey.streams,
              .streams = survey.streams,
              .pads = Pooler::pads(source),
              .chat = encoder_->chat_style()};
    format_ = row_format(source.context(), /*separates=*/facts_.kind == Kind::kTokenizedRows);
    if (survey.streams) {
      read_sample(survey.size);
      facts_.fingerprint =
          checksum(fingerprint_files(files) + corpus_->fingerprint() + made_with());
    } else {
      encoder_->for_each({.span = span_}, Encoder::Caching::kOff, [&](const Encoded& window) {
        add(window);
        return true;
      });
      facts_.fingerprint = corpus_->fingerprint();
      facts_.largest_id = corpus_->largest_id();
    }
    if (source.origin()) facts_.largest_id = source.origin()->vocab_size - 1;
    facts_.tokens = facts_.longest_run = scaled(corpus_->tokens());
    facts_.counts_all = corpus_->documents() > 0 && corpus_->counted(0).empty();
    if (facts_.pads) facts_.usual_seq_len = usual_seq_len(*corpus_);
    if (const auto& tokenizer = source.context().tokenizer; tokenizer && facts_.chat) {
      facts_.chat_markers = added_tokens_in(*corpus_, *tokenizer);
    }
  }

  Census census(int64_t seq_len) const override {
    Cut cut{.seq_len = seq_len};
    if (encoder_->source().context().config.shuffle) cut.order = Random(0, "census");
    const Pool pool = Pooler(*encoder_, format_, cut, 0).whole(corpus_, tally_);
    if (facts_.pads) return {scaled(pool.rows->size()), pool.tally};
    return {rows_in(facts_.tokens, seq_len), pool.tally};
  }

  void for_each_pool(const Cut& cut, int64_t epoch, const Cursor& from, const PoolVisitor& visit,
                     const std::stop_token& stop) const override {
    const Pooler pooler(*encoder_, format_, cut, epoch);
    if (facts_.streams) {
      pooler.stream(span_, from, visit, stop);
    } else {
      visit(pooler.whole(corpus_, tally_));
    }
  }

 private:
  void add(const Encoded& window) {
    Pooler::append_next(encoder_->source(), window.block, *corpus_);
    tally_ += window.tally;
  }

  /// Tokenizes about one window. `size` is that of the whole span.
  void read_sample(int64_t size) {
    const SourceReader& source = encoder_->source();
    int64_t bytes = 0;
    int64_t sampled = 0;
    for_each_window(source, {.span = span_}, [&](const Window& window, const Cursor& /*at*/) {
      add(encoder_->encode(window, Encoder::Caching::kOff));
      for (const auto& item : window.items) sampled += item.size;
      bytes += window.bytes;
      return 2 * bytes < source.context().config.window_bytes;
    });
    if (sampled > 0) scale_ = static_cast<double>(size) / static_cast<double>(sampled);
  }

  /// The tokenizer and template, in terms that a later version of ingot gives alike.
  std::string made_with() const {
    const SourceReader& source = encoder_->source();
    if (source.content() == Content::kTokens) return "";
    return ShardOrigin::of(*source.context().tokenizer, std::nullopt).tokenizer_digest +
           facts_.chat.value_or(ChatStyle()).template_source;
  }

  int64_t scaled(int64_t count) const { return std::llround(scale_ * static_cast<double>(count)); }

  std::shared_ptr<const Encoder> encoder_;
  Span span_;
  RowFormat format_;
  std::shared_ptr<Corpus> corpus_;  // all of the span, or the sample of a stream
  Tally tally_;                     // of the same
  double scale_ = 1;                // from the sample to the span
};

}  // namespace

std::shared_ptr<const Source> make_record_source(std::shared_ptr<const Encoder> encoder,
                                                 const Survey& survey) {
  return std::make_shared<RecordSource>(std::move(encoder), survey);
}

}  // namespace ingot::data
