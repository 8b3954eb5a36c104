#include "data/windows.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/console.h"
#include "base/unicode.h"
#include "data/formats/remote_parquet.h"
#include "data/paths.h"
#include "data/threads.h"
#include "data/token_file.h"

namespace ingot::data {
namespace {

ReadOptions options_of(const DataConfig& config) {
  return {.text_field = config.text_field,
          .messages_field = config.messages_field,
          .prompt_field = config.prompt_field,
          .response_field = config.response_field,
          .system = config.system,
          .skip_bad_rows = config.skip_bad_rows,
          .window_bytes = config.window_bytes};
}

const InputFile& first_with_bytes(std::span<const InputFile> files) {
  const auto found =
      std::ranges::find_if(files, [](const InputFile& file) { return file.size() > 0; });
  return found != files.end() ? *found : files.front();
}

std::string_view words_for(Content content) {
  return std::array{"text", "chats", "tokenized rows"}.at(static_cast<size_t>(content));
}

/// Whether a record begins an item, rather than being skipped or adding to the one before.
bool begins_item(const Record& record, int64_t items_before) {
  return record.state != Record::State::kBad && (record.opens || items_before == 0);
}

int64_t size_of(const Item& item, bool is_running_text) {
  const auto size = static_cast<int64_t>(item.text.size() + item.ids.size());
  return is_running_text ? size : std::min<int64_t>(size, 1);
}

/// Keeps the units of running text from `first` up to `last`, moved back to whole characters.
void keep(Item& item, int64_t first, int64_t last) {
  if (item.text.empty()) {
    item.ids = {item.ids.begin() + first, item.ids.begin() + last};
  } else {
    const auto start = [&](size_t offset) {
      return offset < item.text.size() ? character_start(item.text, offset) : offset;
    };
    item.text = item.text.substr(start(first), start(last) - start(first));
  }
  item.size = size_of(item, /*is_running_text=*/true);
}

/// Cuts an item to the span, and says whether anything of it belongs there. A cut is an end of a
/// document for both sides.
bool clip(Item& item, const Span& span) {
  const auto item_at = [](const Mark& mark) { return Mark{mark.file, mark.window, mark.item}; };
  const bool holds_begin = item.mark == item_at(span.begin);
  const bool holds_end = item.mark == item_at(span.end);
  if (item.mark < item_at(span.begin) || item.mark > item_at(span.end)) return false;
  const int64_t first = holds_begin ? std::min(span.begin.offset, item.size) : 0;
  const int64_t last = holds_end ? std::min(span.end.offset, item.size) : item.size;
  if (holds_end && last == 0 && item.opens) return false;
  if (last - first < item.size) keep(item, first, last);
  item.opens = item.opens || first > 0;
  item.closes = item.closes || holds_end;
  return true;
}

}  // namespace

Content content_of(std::span<const InputFile> files, const DataConfig& config) {
  const InputFile& file = first_with_bytes(files);
  if (names_shard(file.name())) return Content::kTokens;
  if (names_plain_text(file.name())) return Content::kText;
  const ReadOptions options = options_of(config);
  if (const auto records = open_by_row_group(file, options)) return records->content();
  return open_records(*file.fetch(), file.name(), options)->content();
}

SourceReader::SourceReader(std::vector<InputFile> files, Context context)
    : files_(std::move(files)),
      context_(std::move(context)),
      options_(options_of(context_.config)),
      content_(content_of(files_, context_.config)) {
  const InputFile& first = first_with_bytes(files_);
  const auto& tokenizer = context_.tokenizer;
  if (names_shard(first.name())) origin_ = ShardFile(*first.fetch(), first.name()).origin();
  if (origin_ && tokenizer && !origin_->fits(*tokenizer)) {
    throw InputError({
        .key = "tokenizer",
        .cause = fmt::format("{} was prepared with another tokenizer, of {} ids", first.name(),
                             origin_->vocab_size),
        .fix = "use the tokenizer in that folder, or prepare the data again with this one",
    });
  }
  if (content_ != Content::kTokens && !tokenizer) {
    throw InputError({.key = "tokenizer",
                      .cause = fmt::format("{} is text, and there is no tokenizer", first.name()),
                      .fix = "set it to bytes, a tokenizer.json or a folder that holds one"});
  }
  // A limit on a document's tokens cannot be kept by parts that know nothing of each other.
  if (tokenizer && !context_.config.max_document_tokens) {
    options_.next_cut = [tokenizer](std::string_view text, size_t from) {
      return tokenizer->next_cut(text, from);
    };
  }
  if (content_ == Content::kTokens && !origin_) {
    std::ranges::stable_sort(files_, naturally_before, &InputFile::name);
  }
  for (const auto& file : files_) starts_.push_back(starts_.back() + file.size());
}

std::span<const InputFile> SourceReader::files_in(const Span& span) const {
  const int64_t end = std::min(span.end.file + 1, std::ssize(files_));
  return std::span(files_).first(end).subspan(std::min(span.begin.file, end));
}

std::shared_ptr<void> SourceReader::open_ahead(int64_t index) const {
  if (!files_[index].is_remote()) return nullptr;
  return std::make_shared<Ahead<hub::Lease>>(
      1, [file = files_[index], options = options_](const auto& give, const std::stop_token& stop) {
        if (!open_by_row_group(file, options, stop)) give(file.fetch(stop), 0);
      });
}

void SourceReader::report_bad_row(const std::function<Problem()>& describe) const {
  if (!context_.config.skip_bad_rows) throw InputError(describe());
  if (reported_.exchange(true)) return;
  const Problem problem = describe();
  console::warn(fmt::format("skipping bad rows, such as {}: {}", problem.place, problem.cause));
}

SourceReader::File::File(const SourceReader& source, int64_t index, const std::stop_token& stop)
    : source_(&source), index_(index) {
  if (!source.origin_) records_ = open_by_row_group(source.files_[index], source.options_, stop);
  if (records_) return;
  lease_ = source.files_[index].fetch(stop);
  const std::string& name = source.files_[index].name();
  if (!source.origin_) {
    records_ = open_records(*lease_, name, source.options_);
    return;
  }
  auto shard = std::make_unique<ShardFile>(*lease_, name);
  if (shard->origin() != source.origin_) {
    throw InputError({
        .place = name,
        .cause = fmt::format("it was prepared with another tokenizer or template than {}",
                             source.files_.front().name()),
        .fix = "prepare all the data in one way, or give each part its own {path, weight}",
    });
  }
  records_ = std::move(shard);
}

void SourceReader::File::check(const Record& record) const {
  if (records_->content() != source_->content_) {
    throw InputError({
        .place = source_->files_[index_].name(),
        .cause =
            fmt::format("it holds {} and {} holds {}, and one source cannot mix the two",
                        words_for(records_->content()), first_with_bytes(source_->files_).name(),
                        words_for(source_->content_)),
        .fix = "pick one kind with a glob, or give each kind its own {path, weight}",
    });
  }
  const int64_t limit = source_->context_.vocab_size.value_or(std::numeric_limits<int32_t>::max());
  const auto stray =
      std::ranges::find_if(record.ids, [&](int32_t id) { return id < 0 || id >= limit; });
  if (stray == record.ids.end()) return;
  refuse_id(record.place(), stray - record.ids.begin(), std::to_string(*stray),
            source_->context_.vocab_size);
}

std::optional<Window> SourceReader::File::read(int64_t window, const Span& span) {
  Window result;
  auto& items = result.items;
  const bool exists = records_->read(window, [&](const Record& record) {
    const Mark mark{index_, window, std::ssize(items)};
    if (record.state == Record::State::kBad) {
      if (mark < span.begin || mark > span.end) return true;
      source_->report_bad_row([&] {
        return Problem{record.place(), record.problem.key, record.problem.cause,
                       record.problem.fix};
      });
      ++result.bad_rows;
      return true;
    }
    if (begins_item(record, mark.item)) items.push_back({.mark = mark, .opens = record.opens});
    Item& item = items.back();
    item.closes = record.closes;
    if (record.state == Record::State::kEmpty) return true;
    check(record);
    if (source_->content_ == Content::kChat) {
      item.text = fmt::format("[{},{}]", json_line(record.messages), json_line(record.tools));
    } else {
      item.text += record.text;
      item.ids.assign(record.ids.begin(), record.ids.end());
      item.counted.assign(record.counts.begin(), record.counts.end());
    }
    item.size = size_of(item, source_->is_running_text());
    return true;
  });
  if (!exists) return std::nullopt;

  std::vector<Item> kept;
  for (Item& item : items) {
    if (!clip(item, span)) continue;
    result.bytes += static_cast<int64_t>(item.text.size() + item.ids.size() * sizeof(int32_t));
    kept.push_back(std::move(item));
  }
  items = std::move(kept);
  result.stored_end =
      source_->starts_[index_] +
      std::llround(records_->share_read() * static_cast<double>(source_->files_[index_].size()));
  return result;
}

std::string SourceReader::File::place_of(const Mark& mark) {
  std::string place = source_->files_[index_].name();
  int64_t items = 0;
  records_->read(mark.window, [&](const Record& record) {
    if (begins_item(record, items) && items++ == mark.item) place = record.place();
    return items <= mark.item;
  });
  return place;
}

}  // namespace ingot::data
