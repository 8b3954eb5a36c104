#pragma once

#include <cstdint>
#include <vector>

#include "data/input_file.h"
#include "data/mixture.h"

// Filling the caches before a run. Both functions show their progress, and skip what is there.
namespace ingot::data {

/// Files that the cache cannot keep all at once are an InputError.
void download(const std::vector<InputFile>& files, int64_t cache_bytes);

/// Tokenizes what the first `rows` rows need of each stream, up to an epoch of it.
void tokenize_ahead(const Mixture& mixture, int64_t rows);

}  // namespace ingot::data
