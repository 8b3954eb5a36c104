#include "data/dataset.h"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "data/catalog.h"
#include "data/hold_out.h"
#include "data/paths.h"
#include "data/record_source.h"
#include "hub/retry.h"

namespace ingot::data {
namespace {

/// More would only hold more windows in memory: these outrun any training.
constexpr int kMostThreads = 8;
constexpr int64_t kValidPoolTokens = 1 << 20;

/// Visits the texts of a span whole, and says whether the visitor wants more.
bool visit_texts(const SourceReader& source, const Span& span, const Dataset::TextVisitor& visit) {
  std::string text;
  bool wanted = true;
  for_each_window(source, {.span = span}, [&](const Window& window, const Cursor& /*at*/) {
    for (const auto& item : window.items) {
      text += item.text;
      if (!item.closes || text.empty()) continue;
      wanted = visit(std::exchange(text, {}));
      if (!wanted) break;
    }
    return wanted;
  });
  return text.empty() ? wanted : visit(text);
}

auto texts_of(std::shared_ptr<const SourceReader> source, const Span& span) {
  return [source = std::move(source), span](const Dataset::TextVisitor& visit) {
    return visit_texts(*source, span, visit);
  };
}

std::optional<ChatStyle> common_chat_style(const std::vector<WeightedSource>& sources) {
  const Source::Facts* first = nullptr;
  for (const auto& [source, weight] : sources) {
    const auto& facts = source->facts();
    if (!facts.chat) continue;
    if (first == nullptr) first = &facts;
    if (facts.chat == first->chat) continue;
    throw InputError({
        .key = "data.train",
        .cause = fmt::format("the chats of {} and {} have different templates, and a model has one",
                             first->name, facts.name),
        .fix = "prepare the chats again, with the data.chat_template of this run",
    });
  }
  return first != nullptr ? first->chat : std::nullopt;
}

}  // namespace

Dataset::Dataset(const Catalog& catalog, std::shared_ptr<const text::Tokenizer> tokenizer,
                 std::optional<int64_t> vocab_size)
    : context_{catalog.config, std::move(tokenizer), vocab_size,
               std::min(omp_get_max_threads(), kMostThreads)} {
  // Validation files come first, so that a fault in them does not wait for the training data.
  for (const auto& listed : catalog.valid) open_valid(listed);
  if (!catalog.valid.empty()) valid_origin_ = "from " + name_files(catalog.valid.front().files);
  for (const auto& listed : catalog.train) {
    open_train(listed, catalog.config.valid);
    const Source& source = *train_.back().source;
    if (source.facts().longest_run < 2) source.refuse_too_little(1, "to train on", "data.train");
    uses_.emplace_back(listed, source.facts(), SourceUse::Reach::kTrained);
  }
  chat_style_ = common_chat_style(train_);
}

void Dataset::require(std::span<const InputFile> files, bool read_already) {
  for (const auto& file : files) {
    if (file.is_remote()) remote_files_.push_back(file);
    if (!read_already && hub::Remote::offline() && !file.is_here())
      hub::require_network(file.name());
  }
}

void Dataset::open_train(const SourceFiles& listed, const Validation& validation) {
  const auto& [files, weight, config] = listed;
  if (!names_token_file(files.front().name())) {
    const auto reader = std::make_shared<SourceReader>(files, context_.with(config));
    const auto encoder = std::make_shared<Encoder>(reader, Encoder::Markers::kFrame);
    Survey extent = survey(*reader);
    require(reader->files_in(extent.span), /*read_already=*/!extent.streams);
    const Span held = hold_out(*reader, extent, validation);
    train_.push_back({make_record_source(encoder, extent), weight});
    if (held.empty()) return;
    if (reader->content() == Content::kText) {
      valid_texts_.emplace_back(texts_of(reader, held));
    } else {
      valid_sources_.push_back(make_record_source(encoder, {.span = held}));
    }
    return;
  }
  require(files);
  const bool streams = streams_tokens(files, context_.config);
  if (streams && std::ranges::any_of(files, &InputFile::is_remote)) {
    if (validation.kind == Validation::Kind::kFraction) {
      throw InputError({.key = "data.valid",
                        .cause = "a share of remote token files is not known until all are here",
                        .fix = "name a file to validate on, or set data.stream=false"});
    }
    train_.push_back({make_remote_token_source(files, context_), weight});
    return;
  }
  auto spans = open_token_files(files);
  auto held = hold_out(spans, validation);
  train_.push_back({make_token_source(std::move(spans), context_, streams), weight});
  if (held.empty()) return;
  valid_sources_.push_back(make_token_source(std::move(held), context_, /*streams=*/false));
}

void Dataset::open_valid(const SourceFiles& listed) {
  require(listed.files);
  const auto add_rows = [&](std::shared_ptr<const Source> source) {
    uses_.emplace_back(listed, source->facts(), SourceUse::Reach::kEncoded);
    valid_sources_.push_back(std::move(source));
  };
  if (names_token_file(listed.files.front().name())) {
    add_rows(make_token_source(open_token_files(listed.files), context_, /*streams=*/false));
    return;
  }
  Context context = context_.with(listed.config);
  context.config.max_documents.reset();
  context.config.stream.reset();
  const auto reader = std::make_shared<SourceReader>(listed.files, std::move(context));
  if (reader->content() != Content::kText) {
    const auto encoder = std::make_shared<Encoder>(reader, Encoder::Markers::kFrame);
    add_rows(make_record_source(encoder, survey(*reader)));
    return;
  }
  if (visit_texts(*reader, reader->all(), [](std::string_view /*text*/) { return false; })) {
    throw InputError({.place = name_files(listed.files),
                      .cause = "there is no text to score: every document is empty",
                      .fix = "check the file and data.text_field"});
  }
  valid_texts_.emplace_back(texts_of(reader, reader->all()));
  uses_.emplace_back(listed, Source::Facts{.kind = Source::Kind::kText}, SourceUse::Reach::kRead);
}

int64_t Dataset::train_tokens() const {
  int64_t tokens = 0;
  for (const auto& [source, weight] : train_) tokens += source->facts().tokens;
  return tokens;
}

int64_t Dataset::usual_seq_len() const {
  int64_t length = 0;
  for (const auto& [source, weight] : train_)
    length = std::max(length, source->facts().usual_seq_len);
  return length;
}

int64_t Dataset::largest_id() const {
  auto sources = valid_sources_;
  for (const auto& [source, weight] : train_) sources.push_back(source);
  int64_t largest = 0;
  for (const auto& source : sources) {
    const auto& facts = source->facts();
    if (!facts.largest_id) {
      throw InputError({
          .key = "model.vocab_size",
          .cause = fmt::format("{} is streamed, so its largest id is not known", facts.name),
          .fix = "set it, or name the tokenizer that made the ids",
      });
    }
    largest = std::max(largest, *facts.largest_id);
  }
  return largest;
}

std::string Dataset::fingerprint() const {
  if (train_.size() == 1) return train_.front().source->facts().fingerprint;
  std::string parts;
  for (const auto& [source, weight] : train_) {
    parts += fmt::format("{} {} ", source->facts().fingerprint, weight);
  }
  return checksum(parts);
}

Mixture Dataset::train_rows(int64_t seq_len, uint64_t seed) const {
  return {train_, context_.config, seq_len, seed};
}

void Dataset::for_each_valid_text(const TextVisitor& visit) const {
  for (const auto& texts : valid_texts_) {
    if (!texts(visit)) return;
  }
}

std::vector<std::shared_ptr<const Rows>> Dataset::valid_rows(int64_t seq_len,
                                                             int64_t most_rows) const {
  const Cut cut{.seq_len = seq_len, .pool_rows = kValidPoolTokens / seq_len + 1};
  const auto kind = context_.config.valid.kind;
  std::vector<std::shared_ptr<const Rows>> all;
  for (const auto& source : valid_sources_) {
    const int64_t wanted = most_rows;
    if (wanted <= 0) break;
    Tally tally;
    const auto keep = [&](const Pool& pool) {
      tally += pool.tally;
      all.push_back(pool.rows);
      most_rows -= pool.rows->size();
      return most_rows > 0;
    };
    source->for_each_pool(cut, /*epoch=*/0, {}, keep, {});
    if (kind == Validation::Kind::kPaths) warn_of_cuts(source->facts(), tally, seq_len);
    if (most_rows < wanted || kind == Validation::Kind::kAuto) continue;
    if (train_.empty()) source->refuse_too_little(seq_len, "to score", "eval.seq_len");
    source->refuse_too_little(seq_len, "to validate on", "data.valid");
  }
  return all;
}

}  // namespace ingot::data
