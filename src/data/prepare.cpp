#include "data/prepare.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>

#include "base/console.h"
#include "base/output_folder.h"
#include "base/progress.h"
#include "base/units.h"
#include "data/encoder.h"
#include "data/idle_keys.h"
#include "data/mixture.h"
#include "data/paths.h"
#include "data/survey.h"

namespace ingot::data {
namespace {

constexpr int64_t kMegabyte = 1'000'000;

std::shared_ptr<const SourceReader> open_documents(const Catalog& catalog,
                                                   std::shared_ptr<const text::Tokenizer> tokenizer,
                                                   LossOn loss_on) {
  const auto& files = catalog.train.at(0).files;
  if (!catalog.holds_text()) {
    throw InputError({.place = files.front().name(),
                      .cause = "it holds token ids already",
                      .fix = "give text or chats here; data.train reads such a file as it is"});
  }
  Context context{catalog.config, std::move(tokenizer), std::nullopt, omp_get_max_threads()};
  context.config.loss_on = loss_on;
  auto source = std::make_shared<SourceReader>(files, std::move(context));
  const auto kind =
      source->content() == Content::kChat ? Source::Kind::kChats : Source::Kind::kText;
  warn_of_idle_keys(catalog.config,
                    {SourceUse(catalog.train.front(), {.kind = kind}, SourceUse::Reach::kTrained)});
  return source;
}

void require_replaceable(const fs::path& folder) {
  if (!fs::exists(folder) || (fs::is_directory(folder) && fs::is_empty(folder))) return;
  const auto is_ours = [](const fs::directory_entry& entry) {
    const auto name = entry.path().filename().string();
    return names_shard(name) || name == "tokenizer.json" || name == "tokenizer.model" ||
           name == "tokenizer_config.json" || name == "special_tokens_map.json" ||
           name == "chat_template.jinja";
  };
  if (fs::is_directory(folder) && !shards_in(folder).empty() &&
      std::ranges::all_of(fs::directory_iterator(folder), is_ours)) {
    return;
  }
  throw InputError({.place = folder.string(),
                    .cause = "it holds something other than prepared data, which would be lost",
                    .fix = "give --out a new or empty folder"});
}

OutputFolder stage(const fs::path& folder) {
  try {
    require_replaceable(folder);
    return OutputFolder(folder);
  } catch (const fs::filesystem_error& error) {
    throw InputError({.place = folder.string(),
                      .cause = fmt::format("cannot write there ({})", error.code().message()),
                      .fix = "give --out a folder that you may write to"});
  }
}

}  // namespace

std::string prepare(const Catalog& catalog, const std::shared_ptr<const text::Tokenizer>& tokenizer,
                    const fs::path& folder) {
  const auto source = open_documents(catalog, tokenizer, catalog.config.loss_on);
  const Encoder encoder(source, Encoder::Markers::kFrame);
  const Span span = catalog.config.max_documents ? survey(*source).span : source->all();
  // Without the last slash and any link, so that the staging folder lies beside the real one.
  OutputFolder staged = stage(fs::weakly_canonical(fs::absolute(folder) / "x").parent_path());
  Source::Facts facts{.chat = encoder.chat_style()};
  ShardWriter writer(staged.path(), ShardOrigin::of(*tokenizer, facts.chat));

  const int64_t megabytes = ceil_div(source->stored_bytes(), kMegabyte);
  Progress progress("MB", megabytes);
  const auto so_far = [&] { return format_count(static_cast<double>(facts.tokens)) + " tokens"; };
  Tally tally;
  encoder.for_each({.span = span}, Encoder::Caching::kOff, [&](const Encoded& window) {
    writer.add(window.block);
    tally += window.tally;
    facts.tokens += std::ssize(window.block.ids);
    progress.update(std::min(window.stored_end / kMegabyte, megabytes - 1), so_far());
    return true;
  });
  if (facts.tokens == 0) {
    throw InputError({.place = name_files(source->files()),
                      .cause = "there is nothing to prepare: every row is empty",
                      .fix = "check the files and data.text_field"});
  }
  writer.finish();
  tokenizer->save(staged.path());
  staged.commit();
  progress.update(megabytes, so_far());
  return describe_contents(facts, tally);
}

void print_tokens(const Catalog& catalog, std::shared_ptr<const text::Tokenizer> tokenizer,
                  const std::function<void(std::string_view)>& print) {
  // A chat's ids need no answer to be found.
  const auto source = open_documents(catalog, std::move(tokenizer), LossOn::kAll);
  int64_t bad_rows = 0;
  bool has_ids = false;  // the line at hand
  fmt::memory_buffer text;
  const auto out = fmt::appender(text);
  const auto print_window = [&](const Encoded& window) {
    const Block& block = window.block;
    text.clear();
    for (int64_t document = 0; document < block.documents(); ++document) {
      if (document > 0 || block.opens) {
        text.push_back('[');
        has_ids = false;
      }
      for (int64_t at = block.start(document); at < block.ends[document]; ++at) {
        if (std::exchange(has_ids, true)) text.append(std::string_view(", "));
        fmt::format_to(out, FMT_COMPILE("{}"), block.ids[at]);
      }
      if (document + 1 < block.documents() || block.closes) text.append(std::string_view("]\n"));
    }
    print({text.data(), text.size()});
    bad_rows += window.tally.bad_rows;
    return true;
  };
  Encoder(source, Encoder::Markers::kNone)
      .for_each({.span = source->all()}, Encoder::Caching::kOff, print_window);
  if (bad_rows > 0) console::note(fmt::format("Bad rows skipped: {}.", bad_rows));
}

}  // namespace ingot::data
