#include "data/formats/records.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/formats/readers.h"
#include "data/paths.h"

namespace ingot::data {
namespace {

struct Format {
  std::string_view suffix;
  Reader* open = nullptr;
  // Where there is no reader:
  std::string_view what;
  std::string_view fix;
};

constexpr std::string_view kUnpack = "unpack it first; of packed files only .gz and .zst are read";
constexpr std::string_view kGiveText = "give a file of text or rows here";
constexpr std::string_view kSaveAsCsv = "save it as CSV";
[[maybe_unused]] constexpr std::string_view kRebuild =
    "build ingot with -DINGOT_PARQUET=ON, or convert the file to JSON Lines";

constexpr Format kFormats[] = {
    {.suffix = ".jsonl", .open = open_json_lines},
    {.suffix = ".ndjson", .open = open_json_lines},
    {.suffix = ".json", .open = open_json},
    {.suffix = ".csv", .open = open_csv},
    {.suffix = ".tsv", .open = open_tsv},
#ifdef INGOT_PARQUET
    {.suffix = ".parquet", .open = open_parquet},
    {.suffix = ".arrow", .open = open_arrow},
#else
    {.suffix = ".parquet", .what = "Parquet", .fix = kRebuild},
    {.suffix = ".arrow", .what = "Arrow", .fix = kRebuild},
#endif
    {.suffix = ".npy", .what = "token ids", .fix = kGiveText},
    {.suffix = ".bin", .what = "token ids", .fix = kGiveText},
    {.suffix = ".xlsx", .what = "a workbook", .fix = kSaveAsCsv},
    {.suffix = ".xls", .what = "a workbook", .fix = kSaveAsCsv},
    {.suffix = ".bz2", .what = "bzip2", .fix = kUnpack},
    {.suffix = ".xz", .what = "xz", .fix = kUnpack},
    {.suffix = ".zip", .what = "zip", .fix = kUnpack},
    {.suffix = ".tar", .what = "tar", .fix = kUnpack},
    {.suffix = ".tgz", .what = "tar", .fix = kUnpack},
};

/// Null for plain text.
const Format* format_of(std::string_view name) {
  fs::path file = lower_case(std::string(name));
  const auto outer = file.extension();
  if (outer == ".gz" || outer == ".zst" || outer == ".gzip" || outer == ".zstd") file = file.stem();
  const auto suffix = file.extension().string();
  const auto* format = std::ranges::find(kFormats, suffix, &Format::suffix);
  return format != std::end(kFormats) ? format : nullptr;
}

}  // namespace

std::unique_ptr<RecordFile> open_records(const fs::path& path, const std::string& name,
                                         const ReadOptions& options) {
  const Format* format = format_of(name);
  if (format == nullptr) return open_plain_text(path, name, options);
  if (format->open != nullptr) return format->open(path, name, options);
  throw InputError({
      .place = name,
      .cause = fmt::format("reading documents from {} ({}) is not supported", format->what,
                           format->suffix),
      .fix = std::string(format->fix),
  });
}

bool names_plain_text(std::string_view name) { return format_of(name) == nullptr; }

bool names_side_file(std::string_view name) {
  const auto file = fs::path(name).filename().string();
  return file == "state.json" || file == "dataset_info.json" || file == "dataset_infos.json" ||
         file == "dataset_dict.json" || (file.starts_with("cache-") && file.ends_with(".arrow"));
}

}  // namespace ingot::data
