#include "data/text_source.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/error.h"
#include "base/units.h"
#include "data/corpus.h"
#include "data/paths.h"
#include "data/text_rows.h"

namespace ingot::data {
namespace {

/// The ids around each document: none or one on either side.
struct Framing {
  std::vector<text::TokenId> before;
  std::vector<text::TokenId> after;
};

Framing choose_framing(Frame frame, const text::Tokenizer& tokenizer,
                       std::optional<int64_t> vocab_size) {
  const auto bos = tokenizer.bos();
  const auto eos = tokenizer.eos();
  std::optional<text::TokenId> before;
  if (frame == Frame::kBos) before = bos ? bos : eos;
  if (frame == Frame::kBoth && bos != eos) before = bos;
  const auto after = frame == Frame::kBos ? std::nullopt : eos;

  if (!before && !after) {
    constexpr std::string_view kFix = "name an eos_token in its tokenizer_config.json";
    if (frame != Frame::kBoth) {
      throw InputError({
          .key = "data.frame",
          .cause =
              fmt::format("{} needs a token that the tokenizer lacks", config::spelling(frame)),
          .fix = std::string(kFix),
      });
    }
    console::warn(fmt::format("the tokenizer has no token to mark where documents end; {}", kFix));
  }
  const auto checked = [&](std::optional<text::TokenId> id) -> std::vector<text::TokenId> {
    if (!id) return {};
    if (!vocab_size || *id < *vocab_size) return {*id};
    throw InputError({
        .key = "model.vocab_size",
        .cause = fmt::format("documents are marked with {:?}, whose id {} is outside the "
                             "vocabulary of {} ids",
                             tokenizer.bytes_of(*id), *id, *vocab_size),
        .fix = fmt::format("set it to {}, or use the model's own tokenizer", tokenizer.size()),
    });
  };
  return {checked(before), checked(after)};
}

/// The end of the documents that are tokenized together, which bounds the memory for their ids.
int64_t end_of_wave(const std::vector<Document>& documents, int64_t first) {
  constexpr size_t kWaveBytes = 32 << 20;
  int64_t end = first;
  for (size_t bytes = 0; end < std::ssize(documents) && bytes < kWaveBytes; ++end) {
    bytes += documents[end].text.size();
  }
  return end;
}

class TextSource final : public Source {
 public:
  TextSource(std::shared_ptr<const Corpus> corpus, const Texts& texts, Attend attend)
      : corpus_(std::move(corpus)), attend_(attend) {
    facts_ = {
        .name = name_files(texts.files),
        .contents = fmt::format("{} tokens in {}", format_count(corpus_->tokens()),
                                count_documents(corpus_->documents())),
        .fingerprint = corpus_->fingerprint(),
        .tokens = corpus_->tokens(),
        .longest_run = corpus_->tokens(),
        .largest_id = corpus_->largest_id(),
    };
    if (texts.skipped > 0) facts_.contents += fmt::format(" ({} empty skipped)", texts.skipped);
  }

  std::unique_ptr<Rows> rows(int64_t seq_len, std::optional<Random> order) const override {
    return make_text_rows(corpus_, seq_len, attend_, order);
  }

 private:
  std::shared_ptr<const Corpus> corpus_;
  Attend attend_;
};

}  // namespace

std::shared_ptr<const Source> make_text_source(Texts texts, const DataConfig& config,
                                               const text::Tokenizer& tokenizer,
                                               std::optional<int64_t> vocab_size) {
  const Framing framing = choose_framing(config.frame, tokenizer, vocab_size);
  const auto corpus = std::make_shared<Corpus>(tokenizer.size());
  for (int64_t next = 0; next < std::ssize(texts.documents);) {
    const int64_t count = end_of_wave(texts.documents, next) - next;
    for (const auto& ids : texts.tokenize(next, count, tokenizer, vocab_size)) {
      std::string().swap(texts.documents[next++].text);
      if (ids.empty()) {
        ++texts.skipped;
        continue;
      }
      corpus->append(framing.before);
      corpus->append(ids);
      corpus->append(framing.after);
      corpus->end_document();
    }
  }
  return std::make_shared<TextSource>(corpus, texts, config.attend);
}

std::string count_documents(int64_t count) {
  return fmt::format("{} document{}", format_count(count), count == 1 ? "" : "s");
}

}  // namespace ingot::data
