#include "data/documents.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "data/json_lines.h"

namespace ingot::data {
namespace {

constexpr std::string_view kTokenIds = "token ids";
constexpr std::string_view kConvert = "convert it to JSON Lines (.jsonl) or plain text";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kGiveText = "give text or JSON Lines here";

struct Format {
  std::string_view suffix;
  std::string_view name;
  void (*read)(const fs::path&, const std::string& text_field, const DocumentVisitor&) = nullptr;
  std::string_view fix;  // where there is no reader
};

constexpr Format kFormats[] = {
    {.suffix = ".jsonl", .name = "JSON Lines", .read = read_json_lines},
    {.suffix = ".ndjson", .name = "JSON Lines", .read = read_json_lines},
    {.suffix = ".npy", .name = kTokenIds, .fix = kGiveText},
    {.suffix = ".bin", .name = kTokenIds, .fix = kGiveText},
    {.suffix = ".json", .name = "JSON", .fix = "write one object a line, in a file named *.jsonl"},
    {.suffix = ".csv", .name = "CSV", .fix = kConvert},
    {.suffix = ".tsv", .name = "TSV", .fix = kConvert},
    {.suffix = ".parquet", .name = "Parquet", .fix = kConvert},
    {.suffix = ".arrow", .name = "Arrow", .fix = kConvert},
    {.suffix = ".gz", .name = "gzip", .fix = kUnpack},
    {.suffix = ".zst", .name = "Zstandard", .fix = kUnpack},
    {.suffix = ".bz2", .name = "bzip2", .fix = kUnpack},
    {.suffix = ".xz", .name = "xz", .fix = kUnpack},
    {.suffix = ".tar", .name = "tar", .fix = kUnpack},
};

/// Null for plain text.
const Format* format_of(const fs::path& file) {
  const auto suffix = lower_case(file.extension().string());
  const auto* format = std::ranges::find(kFormats, suffix, &Format::suffix);
  return format != std::end(kFormats) ? format : nullptr;
}

}  // namespace

void for_each_document(const fs::path& file, const std::string& text_field,
                       const DocumentVisitor& visit) {
  const Format* format = format_of(file);
  if (format == nullptr) {
    visit(read_text_file(file));
  } else if (format->read != nullptr) {
    format->read(file, text_field, visit);
  } else {
    throw InputError({
        .place = file.string(),
        .cause = fmt::format("reading documents from {} ({}) is not supported", format->name,
                             format->suffix),
        .fix = std::string(format->fix),
    });
  }
}

bool is_token_file(const fs::path& file) {
  const Format* format = format_of(file);
  return format != nullptr && format->name == kTokenIds;
}

bool is_plain_text(const fs::path& file) { return format_of(file) == nullptr; }

}  // namespace ingot::data
