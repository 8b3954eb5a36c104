#include "adapt/words/token_vectors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <system_error>

#include "base/checksum.h"
#include "base/console.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/units.h"
#include "data/catalog.h"
#include "data/chat_contents.h"
#include "data/idle_keys.h"
#include "data/threads.h"
#include "data/walk.h"

namespace ingot::adapt {
namespace {

/// A temporary file that has no name, so that it is gone however the process ends.
class NamelessFile {
 public:
  NamelessFile() : NamelessFile(TemporaryFolder().path() / "ids") {}
  ~NamelessFile() { ::close(reader_); }
  NamelessFile(const NamelessFile&) = delete;
  NamelessFile& operator=(const NamelessFile&) = delete;

  void write(std::string_view bytes) { writer_.write(bytes); }
  MappedFile map() const { return MappedFile(fmt::format("/dev/fd/{}", reader_)); }

 private:
  explicit NamelessFile(const fs::path& path)
      : writer_(path), reader_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (reader_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
  }

  OutputFile writer_;
  int reader_;
};

/// Writes the ids of lines to a file, with `line_end` after each line.
class LineEncoder {
 public:
  LineEncoder(NamelessFile& file, const text::Tokenizer& tokenizer, int32_t line_end, int threads)
      : file_(&file), tokenizer_(tokenizer), line_end_(line_end), workers_(threads) {}

  void add(const data::InputFile& input, const data::Context& context) {
    constexpr int64_t kMegabyte = 1'000'000;
    const data::SourceReader source({input}, context);
    if (source.content() == data::Content::kTokens) {
      throw InputError({.place = input.name(),
                        .key = "focus.corpus",
                        .cause = "this holds token ids, not text",
                        .fix = "give the text that they were made of"});
    }
    const bool by_lines = data::names_plain_text(input.name());
    Progress progress("MB", ceil_div(input.size(), kMegabyte));
    data::for_each_window(source, {.span = source.all()}, [&](data::Window window, const auto&) {
      for (auto& item : window.items) {
        if (by_lines) {
          add_lines(item);
        } else if (source.content() == data::Content::kText) {
          lines_.push_back(std::move(item.text));
        } else if (!item.text.empty()) {
          data::append_contents(Json::parse(item.text).front(), lines_);
        }
      }
      flush();
      progress.update(window.stored_end / kMegabyte, "tokenizing the corpus");
      return true;
    });
  }

 private:
  void add_lines(const data::Item& item) {
    std::string_view rest = item.text;
    for (size_t end = 0; (end = rest.find('\n')) != rest.npos; rest.remove_prefix(end + 1)) {
      lines_.push_back(std::exchange(open_line_, "").append(rest.substr(0, end)));
    }
    open_line_ += rest;
    if (item.closes) lines_.push_back(std::exchange(open_line_, ""));
  }

  void flush() {
    constexpr size_t kTaskLines = 256;
    std::erase(lines_, "");
    std::vector<std::future<std::vector<int32_t>>> parts;
    for (size_t first = 0; first < lines_.size(); first += kTaskLines) {
      parts.push_back(workers_.submit([this, first] {
        std::vector<int32_t> ids;
        for (size_t line = first; line < std::min(lines_.size(), first + kTaskLines); ++line) {
          tokenizer_.encode(lines_[line], ids);
          ids.push_back(line_end_);
        }
        return ids;
      }));
    }
    for (auto& part : parts) {
      const auto ids = part.get();
      file_->write({reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof(int32_t)});
    }
    lines_.clear();
  }

  NamelessFile* file_;
  const text::Tokenizer& tokenizer_;
  int32_t line_end_;
  std::vector<std::string> lines_;
  std::string open_line_;
  data::Workers<std::vector<int32_t>> workers_;  // last, so that they end before the lines go
};

/// The text of a .vec file.
std::string train_on(const data::Catalog& corpus,
                     const std::shared_ptr<const text::Tokenizer>& tokenizer,
                     const CbowSettings& settings) {
  std::vector<std::string> spellings;
  for (text::TokenId id = 0; id < tokenizer->size(); ++id) {
    spellings.emplace_back(tokenizer->spelling_of(id));
  }
  const auto line_end = std::ranges::find(spellings, kLineEnd) - spellings.begin();
  if (line_end == std::ssize(spellings)) spellings.emplace_back(kLineEnd);

  NamelessFile scratch;
  LineEncoder encoder(scratch, *tokenizer, static_cast<int32_t>(line_end), settings.threads);
  for (const auto& source : corpus.train) {
    for (const auto& file : source.files) encoder.add(file, {source.config, tokenizer});
  }
  const MappedFile file = scratch.map();
  const std::span ids(reinterpret_cast<const int32_t*>(file.bytes().data()),
                      file.bytes().size() / sizeof(int32_t));
  const auto [words, vectors] = train_cbow(ids, spellings, settings);
  if (words.empty()) {
    throw InputError({
        .key = "focus.corpus",
        .cause = fmt::format("fewer than two of its {} tokens occur {} times", ids.size(),
                             settings.min_count),
        .fix = "give more text, or lower focus.min_count",
    });
  }
  if (!std::ranges::all_of(vectors.values, [](float value) { return std::isfinite(value); })) {
    throw std::runtime_error("the training of the token vectors diverged");
  }
  console::note(fmt::format(
      "Trained vectors for {} of {} tokens, on {} tokens of text.",
      std::ranges::count_if(
          words, [&](const std::string& word) { return tokenizer->id_of(word).has_value(); }),
      tokenizer->size(), ids.size()));
  return vec_text(words, vectors);
}

/// All that the vectors depend on, but for the threads.
std::string recipe_of(const data::Catalog& corpus, const text::Tokenizer& tokenizer,
                      const CbowSettings& settings) {
  Json recipe{"cbow 1",        tokenizer.fingerprint(), settings.dim,
              settings.epochs, settings.min_count,      settings.seed};
  for (const auto& [files, weight, config] : corpus.train) {
    recipe.push_back({data::fingerprint_files(files), config.text_field,
                      config.messages_field.value_or(""), config.prompt_field.value_or(""),
                      config.response_field.value_or(""), config.system.value_or("")});
    for (const auto& file : files) recipe.push_back(data::names_plain_text(file.name()));
  }
  return checksum(json_line(recipe));
}

/// Beside the vectors lies a note of their checksum and recipe, so that those of other text are not
/// taken for these, and nobody's own file is replaced.
void keep_in_file(const fs::path& path, const std::string& recipe,
                  const std::function<std::string()>& train) {
  const fs::path note = path.string() + ".key";
  if (fs::exists(path)) {
    const auto sum = file_checksum(path);
    const auto noted = fs::exists(note) ? read_file(note) : "";
    if (noted == fmt::format("{} {}\n", sum, recipe)) return;
    if (!noted.starts_with(sum)) {
      throw InputError({
          .key = "focus.vectors",
          .cause = fmt::format("{} exists, and was not trained by ingot", path.string()),
          .fix = "leave out focus.corpus to use these vectors, or name a new file",
      });
    }
    console::note(fmt::format("{} is of another corpus, tokenizer or settings: training anew.",
                              path.string()));
  }
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  if (::access((path.parent_path() / "").c_str(), W_OK) != 0) {
    throw InputError({.key = "focus.vectors",
                      .cause = fmt::format("cannot write to {}", path.parent_path().string()),
                      .fix = "name a file in a folder that you may write to"});
  }
  const auto text = train();
  write_file_atomically(note, fmt::format("{} {}\n", checksum(text), recipe));
  write_file_atomically(path, text);
}

}  // namespace

hub::Lease trained_token_vectors(const data::DataConfig& corpus,
                                 const std::shared_ptr<const text::Tokenizer>& tokenizer,
                                 const CbowSettings& settings,
                                 const std::optional<fs::path>& keep_at) {
  const data::Catalog catalog(corpus);
  data::warn_of_idle_corpus_keys(catalog);
  const auto recipe = recipe_of(catalog, *tokenizer, settings);
  const auto train = [&] { return train_on(catalog, tokenizer, settings); };
  if (!keep_at) {
    const hub::Cache cache(hub::default_cache_folder() / "vectors", corpus.cache_bytes());
    return cache.obtain(recipe, [&](const fs::path& path) { OutputFile(path).write(train()); });
  }
  const bool is_folder =
      !keep_at->has_filename() || keep_at->filename() == "." || fs::is_directory(*keep_at);
  const auto path = absolute_path(is_folder ? *keep_at / (recipe + ".vec") : *keep_at);
  keep_in_file(path, recipe, train);
  return std::make_shared<const fs::path>(path);
}

}  // namespace ingot::adapt
