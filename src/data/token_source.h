#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/source.h"
#include "data/token_file.h"

namespace ingot::data {

/// Consecutive tokens of one file. No row spans two.
struct TokenSpan {
  std::shared_ptr<const TokenFile> file;
  int64_t first;
  int64_t count;
};

/// The id at which attention and positions restart.
struct Separator {
  int32_t id;
  SeparatorPosition position;
};

/// A span for the whole of each file.
std::vector<TokenSpan> open_token_files(const std::vector<fs::path>& files);

/// Checks every id. With no separator, a row attends to all of itself.
std::shared_ptr<const Source> make_token_source(std::vector<TokenSpan> spans,
                                                std::optional<Separator> separator,
                                                std::optional<int64_t> vocab_size);

}  // namespace ingot::data
