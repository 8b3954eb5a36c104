#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "text/tokenizer.h"

namespace ingot::data {

struct Document {
  std::string text;
  size_t file;     // an index into Texts::files
  int64_t number;  // in that file, from 1, counting empty documents too
};

/// The documents of some files, in order and without the empty ones.
struct Texts {
  std::vector<fs::path> files;
  std::vector<Document> documents;
  int64_t skipped = 0;  // the empty ones

  static Texts read(std::vector<fs::path> files, const std::string& text_field);

  int64_t bytes() const;

  /// The ids of `count` documents from `first` on, found on all threads. An id outside the
  /// vocabulary is an InputError.
  std::vector<std::vector<text::TokenId>> tokenize(int64_t first, int64_t count,
                                                   const text::Tokenizer& tokenizer,
                                                   std::optional<int64_t> vocab_size) const;
};

}  // namespace ingot::data
