#pragma once

#include <cstdint>
#include <memory>
#include <span>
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

/// Whether token files are too large to be read before the first step, or data.stream says so.
bool streams_tokens(std::span<const InputFile> files, const DataConfig& config);

/// A span for the whole of each file.
std::vector<TokenSpan> open_token_files(std::span<const InputFile> files);

/// Each epoch is one pool of the rows of all spans. Ids are checked as a row is read, and unless it
/// `streams` also all at once, as they are if the vocabulary is not known.
std::shared_ptr<const Source> make_token_source(std::vector<TokenSpan> spans,
                                                const Context& context, bool streams);

/// Token files on a server. Each is a pool, and is downloaded while the one before is in use.
std::shared_ptr<const Source> make_remote_token_source(std::vector<InputFile> files,
                                                       const Context& context);

}  // namespace ingot::data
