#pragma once

#include <vector>

#include "data/data_config.h"
#include "data/source.h"

// Warnings of keys that are set, but that the data gives nothing to do. That is a likely mistake,
// but harmless in a shared recipe.
namespace ingot::data {

struct Catalog;
struct SourceFiles;

/// What a command does with one source.
struct SourceUse {
  /// Each goes further than the one before. Scored text is only read: it is neither framed nor cut
  /// into rows.
  enum class Reach { kRead, kEncoded, kTrained };

  SourceUse(const SourceFiles& listed, Source::Facts found, Reach how_far);

  Source::Facts facts;
  Reach reach;
  DataConfig config;  // with the source's own fields
  bool has_fields;
};

/// With `asks_in_chats`, a task has a use for the template too.
void warn_of_idle_keys(const DataConfig& config, const std::vector<SourceUse>& uses,
                       bool asks_in_chats = false);

/// For a command that takes only the words of the training files, whether text or chats.
void warn_of_idle_corpus_keys(const Catalog& catalog);

}  // namespace ingot::data
