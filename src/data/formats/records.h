#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"

// Files as records. A new format is a reader and a line in the table of records.cpp.
namespace ingot::data {

/// The most that a row may hold, or a plain text between two cuts. More is always an InputError.
constexpr int64_t kMaxRowBytes = 250'000'000;
/// How deep the lists and objects of a row may nest.
constexpr int kMaxRowDepth = 100;

/// What the rows of a file hold. Its first rows decide; a file without rows holds text.
enum class Content { kText, kChat, kTokens };

/// A row of a file, or a part of a long text. Its views last only while it is being visited.
struct Record {
  enum class State { kGood, kEmpty, kBad };  // kBad only under `skip_bad_rows`

  State state = State::kGood;
  std::string_view text;            // kText: valid UTF-8
  bool opens = true;                // kText: this part starts its document
  bool closes = true;               // kText: this part ends its document
  Json messages;                    // kChat: [{role, content, …}], ShareGPT's names translated
  Json tools;                       // kChat: the row's `tools`, or null
  std::span<const int32_t> ids;     // kTokens
  std::span<const uint8_t> counts;  // kTokens: the attention mask; empty if there is none
  Problem problem;                  // kBad: what would have been thrown, but for its `place`
  /// "file:line", or "file, row N". May have to count lines, so call it only for a message.
  std::function<std::string()> place;
};

/// Says whether to go on.
using RecordVisitor = std::function<bool(const Record&)>;

struct ReadOptions {
  std::string text_field = "text";
  std::optional<std::string> messages_field = "messages";  // without it, no field is a chat
  std::optional<std::string> prompt_field;  // with `response_field`, makes a chat of two columns
  std::optional<std::string> response_field;
  std::optional<std::string> system;  // the system turn of such a chat
  bool skip_bad_rows = false;
  /// About how many bytes of content a window holds.
  int64_t window_bytes = 1 << 20;
  /// `Tokenizer::next_cut`. Without it a plain text file is one record.
  std::function<size_t(std::string_view text, size_t from)> next_cut;
};

/// A file cut into windows of whole records, by its bytes and the options alone. Memory stays
/// near the size of a window. One thread uses it at a time; open it again for another.
class RecordFile {
 public:
  virtual ~RecordFile() = default;

  virtual Content content() const = 0;

  /// How many windows there are, if any of them can be read without much work on those before it.
  /// Otherwise, as for a compressed file, reading is quick only in rising order.
  virtual std::optional<int64_t> windows() const = 0;

  /// The share of the file, from 0 to 1, up to the end of the window last read.
  virtual double share_read() const = 0;

  /// Visits the records of a window, which may have none. False if it lies past the last one.
  /// A broken row is an InputError, unless `skip_bad_rows` is set.
  virtual bool read(int64_t window, const RecordVisitor& visit) = 0;

  /// Says that a window, which need not exist, will be read soon.
  virtual void expect(int64_t /*window*/) {}
};

/// `name` stands for the file in messages, and its suffix decides the format: a download lies
/// under another name than its own. A file that no reader takes, or that lacks the fields, is an
/// InputError. Opening reads only a bounded part of the file.
std::unique_ptr<RecordFile> open_records(const fs::path& path, const std::string& name,
                                         const ReadOptions& options);

/// Whether the suffix says that the file is one document, with no fields.
bool names_plain_text(std::string_view name);

/// Whether the name is that of a file which `datasets` saves beside the data, such as state.json.
bool names_side_file(std::string_view name);

}  // namespace ingot::data
