#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "base/console.h"
#include "base/error.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/units.h"
#include "cli/command.h"
#include "data/catalog.h"
#include "data/chat_contents.h"
#include "data/idle_keys.h"
#include "data/walk.h"
#include "text/bpe_trainer.h"
#include "text/pipeline.h"

namespace ingot::cli {
namespace {

/// Makes sure, before the work, that a tokenizer can be saved there and replaces nothing.
void claim_folder(const fs::path& folder) {
  if (text::has_tokenizer(folder) || is_there(folder / "tokenizer_config.json")) {
    throw InputError({.place = folder.string(),
                      .cause = "it holds a tokenizer already, which a model may depend on",
                      .fix = "give --out another folder, or delete this one"});
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || ::access(folder.c_str(), W_OK) != 0) {
    throw InputError({.place = folder.string(),
                      .cause = "cannot write there",
                      .fix = "give --out a folder that you may write to"});
  }
}

/// Returns the bytes of text. Each file is a source of its own, so that text and chats can mix.
int64_t count_words(std::span<const data::InputFile> files, const data::Context& context,
                    text::BpeTrainer& trainer) {
  constexpr int64_t kMegabyte = 1'000'000;
  const int threads = usable_cores();
  Progress progress("MB", ceil_div(data::total_size(files), kMegabyte));
  std::vector<std::string> batch;
  int64_t stored_before = 0;
  int64_t bytes = 0;
  int windows = 0;
  for (const auto& file : files) {
    const data::SourceReader source({file}, context);
    if (source.content() == data::Content::kTokens) {
      throw InputError({.place = file.name(),
                        .cause = "this holds token ids, not text",
                        .fix = "give the text or the chats that they were made of"});
    }
    data::for_each_window(source, {.span = source.all()}, [&](data::Window window, const auto&) {
      for (auto& item : window.items) {
        bytes += std::ssize(item.text);
        if (source.content() == data::Content::kText) {
          batch.push_back(std::move(item.text));
        } else if (!item.text.empty()) {
          data::append_contents(Json::parse(item.text).front(), batch);
        }
      }
      if (++windows % (4 * threads) == 0) trainer.count(std::exchange(batch, {}), threads);
      progress.update((stored_before + window.stored_end) / kMegabyte, "counting words");
      return true;
    });
    stored_before += file.size();
  }
  trainer.count(batch, threads);
  return bytes;
}

class TokenizerTrain final : public Command {
 public:
  std::string summary() const override {
    return "Learn a byte-level BPE tokenizer from text or chats.";
  }

  std::vector<Option> options() override {
    return {{"FILE", "Files, folders, globs or URLs.", &files_},
            {"--vocab", "How many tokens, with the 256 bytes and the special ones.", &vocab_, "N"},
            {"--special", "A special token besides <|endoftext|>; may be repeated.", &specials_,
             "TEXT"},
            {"--out", "The folder to write.", &out_, "DIR"}};
  }

  config::Keys keys() override {
    config::Keys key;
    data_.describe_files(key, "data.");
    return key;
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (files_.empty() || !vocab_ || out_.value_or("").empty()) {
      throw InputError({
          .place = "ingot tokenizer-train",
          .cause = fmt::format("{} is missing", files_.empty() ? "FILE"
                                                : vocab_       ? "--out"
                                                               : "--vocab"),
          .fix = "write ingot tokenizer-train --vocab 32000 --out DIR FILE",
      });
    }
    int64_t size = 0;
    read_flag("--vocab", vocab_, size, [](config::Key& key) { key.at_least(1); });
    text::BpeTrainer trainer(size, specials_);
    data_.train = data::Sources::of(files_);
    const data::Catalog catalog(data_);
    data::warn_of_idle_corpus_keys(catalog);
    const fs::path folder = config::expand_home(out_.value_or(""));
    claim_folder(folder);

    const data::Context context{catalog.config, text::make_pipeline(trainer.untrained())};
    int64_t bytes = 0;
    for (const auto& source : catalog.train) bytes += count_words(source.files, context, trainer);
    if (bytes == 0) {
      throw InputError({.place = files_.front(),
                        .cause = "there is no text to learn from",
                        .fix = "give files that hold text"});
    }
    const auto tokenizer = text::make_pipeline(trainer.learn());
    tokenizer->save(folder);
    if (tokenizer->size() < size) {
      console::warn(fmt::format("the text has words for only {} of the {} tokens; give more text",
                                tokenizer->size(), size));
    }
    console::note(fmt::format("Learnt {} tokens from {}. Train with tokenizer={}",
                              tokenizer->size(), format_bytes(static_cast<double>(bytes)),
                              folder.string()));
    return kDone;
  }

 private:
  std::vector<std::string> files_;
  std::optional<std::string> vocab_;
  std::vector<std::string> specials_;
  std::optional<std::string> out_;
  data::DataConfig data_;
};

}  // namespace

std::unique_ptr<Command> tokenizer_train_command() { return std::make_unique<TokenizerTrain>(); }

}  // namespace ingot::cli
