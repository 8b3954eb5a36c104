#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// fastText's word vectors and their files.
namespace ingot::adapt {

inline constexpr std::string_view kLineEnd = "</s>";

/// How the parts of words are hashed to rows.
struct Ngrams {
  int32_t shortest = 0;  // in code points
  int32_t longest = 0;
  int32_t buckets = 0;

  /// A bucket for each occurrence of an n-gram in `word` between < and >.
  std::vector<int32_t> of(std::string_view word) const;
};

/// A vector for each of some words.
struct WordVectors {
  int64_t dim = 0;
  std::vector<float> values;    // [words, dim]; zeros for a word without a vector
  std::vector<uint8_t> listed;  // whether a word is in the file's list

  std::span<float> row(size_t word) { return std::span(values).subspan(word * dim, dim); }
  std::span<const float> row(size_t word) const {
    return std::span(values).subspan(word * dim, dim);
  }
  bool has(size_t word) const;
};

/// The vectors of `words` from a .vec or .bin file, plain or packed, of which only a little is in
/// memory at a time. The empty word has none. Any fault is an InputError at `name`.
WordVectors read_vectors(const fs::path& path, const std::string& name,
                         std::span<const std::string> words);

/// The text of a .vec file. It leaves out words with a space or a newline, which it cannot hold.
std::string vec_text(std::span<const std::string> words, const WordVectors& vectors);

}  // namespace ingot::adapt
