#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "data/data_config.h"
#include "data/input_file.h"

namespace ingot::data {

/// The files of one source: all token files, all shards, or none of either.
struct SourceFiles {
  std::vector<InputFile> files;
  double weight = 1;
  DataConfig config;  // with the source's own fields
};

/// The files that a config names. Listing them needs no tokenizer.
struct Catalog {
  /// `pins` are those of an earlier Catalog, whose revisions then hold again.
  explicit Catalog(DataConfig given, Json pins = Json::object());

  /// Whether any source holds text or chats, and so needs a tokenizer.
  bool holds_text() const;
  /// The folder of the tokenizer that prepared shards were made with, if there is one.
  std::optional<fs::path> prepared_tokenizer() const;

  DataConfig config;  // with each hub address at the revision that was listed
  Json pins;          // from a hub address as it was given to that revision
  std::vector<SourceFiles> train;
  std::vector<SourceFiles> valid;
};

}  // namespace ingot::data
