#include "data/dataset.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/units.h"
#include "data/documents.h"
#include "data/hold_out.h"
#include "data/text_source.h"
#include "data/token_source.h"

namespace ingot::data {
namespace {

bool are_tokens(const std::vector<fs::path>& files) {
  return !files.empty() && is_token_file(files.front());
}

const text::Tokenizer& require(const text::Tokenizer* tokenizer, const fs::path& text_file) {
  if (tokenizer != nullptr) return *tokenizer;
  throw InputError({
      .key = "tokenizer",
      .cause = fmt::format("{} is text, and there is no tokenizer", text_file.string()),
      .fix = "set it to bytes, a tokenizer.json or a folder that holds one",
  });
}

std::optional<Separator> choose_separator(const DataConfig& config,
                                          const text::Tokenizer* tokenizer,
                                          std::optional<int64_t> vocab_size) {
  if (config.attend == Attend::kRow) return std::nullopt;
  auto id = config.separator;
  if (!id && tokenizer != nullptr) id = tokenizer->eos();
  if (id && (!vocab_size || *id < *vocab_size)) {
    return Separator{static_cast<int32_t>(*id), config.separator_position};
  }
  throw InputError({
      .key = "data.separator",
      .cause = id ? fmt::format("id {} is outside the vocabulary of {} ids", *id, *vocab_size)
                  : "data.attend=document needs the id between the documents of a token file, "
                    "and no tokenizer gives an end-of-text id",
      .fix = "set it to the id that stands between documents, such as 50256 for GPT-2",
  });
}

/// A key that these files give nothing to do is a likely mistake, but harmless in a shared recipe.
void warn_of_idle_keys(const DataConfig& config, const std::vector<fs::path>& train,
                       const std::vector<fs::path>& valid) {
  const DataConfig defaults;
  const auto warn = [](std::string_view key, std::string_view needs) {
    console::warn(fmt::format("data.{} has no effect here: it is for {}", key, needs));
  };
  const auto has_fields = [](const fs::path& file) {
    return !is_plain_text(file) && !is_token_file(file);
  };
  if (config.text_field != defaults.text_field && std::ranges::none_of(train, has_fields) &&
      std::ranges::none_of(valid, has_fields)) {
    warn("text_field", "JSON Lines files (.jsonl)");
  }
  if (config.frame != defaults.frame && are_tokens(train)) warn("frame", "text, not token files");
  if (config.attend == Attend::kDocument && (are_tokens(train) || are_tokens(valid))) return;
  constexpr std::string_view kSeparated = "token files under data.attend=document";
  if (config.separator) warn("separator", kSeparated);
  if (config.separator_position != defaults.separator_position) {
    warn("separator_position", kSeparated);
  }
}

[[noreturn]] void refuse_too_little(const Source& source, int64_t seq_len, std::string_view what,
                                    std::string key, std::string_view other_fix) {
  const auto& facts = source.facts();
  const auto longest = facts.longest_run < facts.tokens
                           ? fmt::format(", at most {} of them in one file", facts.longest_run)
                           : "";
  const auto shorten = facts.longest_run > 1 ? fmt::format("use rows of at most {} tokens, or ",
                                                           facts.longest_run - 1)
                                             : "";
  throw InputError({
      .place = facts.name,
      .key = std::move(key),
      .cause = fmt::format("too little data: there are {} tokens {}{}, and a row of {} needs {}",
                           facts.tokens, what, longest, seq_len, seq_len + uint64_t{1}),
      .fix = shorten + std::string(other_fix),
  });
}

}  // namespace

std::vector<fs::path> list_files(const Paths& paths, const std::string& key) {
  std::vector<fs::path> files;
  for (const auto& path : paths.items) {
    const auto found = expand_paths(path);
    files.insert(files.end(), found.begin(), found.end());
  }
  const auto tokens = std::ranges::find_if(files, is_token_file);
  const auto other = std::ranges::find_if_not(files, is_token_file);
  if (tokens == files.end() || other == files.end()) return files;
  throw InputError({
      .key = key,
      .cause = fmt::format("{} holds token ids and {} does not, and one source cannot mix the two",
                           tokens->string(), other->string()),
      .fix = fmt::format("pick one kind with a glob, such as {}",
                         (tokens->parent_path() / "*").string() + tokens->extension().string()),
  });
}

Dataset::Dataset(const DataConfig& config, std::shared_ptr<const text::Tokenizer> tokenizer,
                 std::optional<int64_t> vocab_size)
    : shuffle_(config.shuffle) {
  config.require_train();
  const auto train_files = list_files(*config.train, "data.train");
  const auto valid_files = list_files(config.valid.paths, "data.valid");
  warn_of_idle_keys(config, train_files, valid_files);
  const auto token_source = [&](std::vector<TokenSpan> spans) {
    return make_token_source(std::move(spans),
                             choose_separator(config, tokenizer.get(), vocab_size), vocab_size);
  };

  // Validation files are read first, so that a fault in them does not wait for the tokenizer.
  Texts valid_texts;
  std::vector<TokenSpan> valid_spans;
  if (are_tokens(valid_files)) {
    valid_spans = open_token_files(valid_files);
  } else if (!valid_files.empty()) {
    valid_texts = Texts::read(valid_files, config.text_field);
    if (valid_texts.documents.empty()) {
      throw InputError({.place = name_files(valid_files),
                        .key = "data.valid",
                        .cause = "there is no text to validate on",
                        .fix = "give a file with text in it, or set data.valid=auto"});
    }
  }

  if (are_tokens(train_files)) {
    auto spans = open_token_files(train_files);
    if (valid_files.empty()) valid_spans = hold_out(spans, config.valid);
    train_ = token_source(std::move(spans));
  } else {
    auto texts = Texts::read(train_files, config.text_field);
    if (valid_files.empty()) valid_texts = hold_out(texts, config.valid);
    train_ = make_text_source(std::move(texts), config,
                              require(tokenizer.get(), train_files.front()), vocab_size);
  }
  if (train_->facts().longest_run < 2) {
    refuse_too_little(*train_, 1, "to train on", "data.train", "give more data");
  }

  valid_origin_ = valid_files.empty() ? "the end of the training data" : name_files(valid_files);
  if (!valid_spans.empty()) valid_tokens_ = token_source(std::move(valid_spans));
  if (!valid_texts.documents.empty()) {
    const auto& encoder = require(tokenizer.get(), valid_texts.files.front());
    if (vocab_size && *vocab_size < encoder.size()) {  // only then can an id be out of range
      valid_texts.tokenize(0, std::ssize(valid_texts.documents), encoder, vocab_size);
    }
  }
  for (auto& document : valid_texts.documents) valid_texts_.push_back(std::move(document.text));
}

Dataset::~Dataset() = default;

int64_t Dataset::train_tokens() const { return train_->facts().tokens; }

int64_t Dataset::largest_id() const {
  return std::max(train_->facts().largest_id,
                  valid_tokens_ ? valid_tokens_->facts().largest_id : 0);
}

std::string Dataset::fingerprint() const { return train_->facts().fingerprint; }

std::vector<std::string> Dataset::summary() const {
  std::string valid = "no validation data";
  if (valid_tokens_) {
    valid = fmt::format("validating on {} from {}", valid_tokens_->facts().contents, valid_origin_);
  } else if (!valid_texts_.empty()) {
    size_t bytes = 0;
    for (const auto& text : valid_texts_) bytes += text.size();
    valid = fmt::format("validating on {} of text in {} from {}", format_bytes(bytes),
                        count_documents(std::ssize(valid_texts_)), valid_origin_);
  }
  return {fmt::format("training on {} from {}", train_->facts().contents, train_->facts().name),
          valid};
}

std::unique_ptr<Rows> Dataset::train_rows(int64_t seq_len, uint64_t seed) const {
  if (train_->facts().longest_run <= seq_len) {
    refuse_too_little(*train_, seq_len, "to train on", "train.seq_len", "give more data");
  }
  return train_->rows(seq_len, shuffle_ ? std::optional(Random(seed, "data")) : std::nullopt);
}

const std::vector<std::string>& Dataset::valid_texts() const { return valid_texts_; }

std::unique_ptr<Rows> Dataset::valid_rows(int64_t seq_len) const {
  if (!valid_tokens_) return nullptr;
  if (valid_tokens_->facts().longest_run <= seq_len) {
    refuse_too_little(*valid_tokens_, seq_len, "to validate on", "data.valid",
                      "validate on more data");
  }
  return valid_tokens_->rows(seq_len, std::nullopt);
}

std::unique_ptr<Rows> open_token_rows(const std::vector<fs::path>& files, int64_t seq_len,
                                      int64_t vocab_size) {
  const auto source = make_token_source(open_token_files(files), std::nullopt, vocab_size);
  if (source->facts().longest_run <= seq_len) {
    refuse_too_little(*source, seq_len, "to score", "eval.seq_len", "give more data");
  }
  return source->rows(seq_len, std::nullopt);
}

}  // namespace ingot::data
