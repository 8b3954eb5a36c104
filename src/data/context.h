#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "data/data_config.h"
#include "hub/cache.h"
#include "text/tokenizer.h"

namespace ingot::data {

/// What reading any source depends on, besides its files.
struct Context {
  DataConfig config;
  std::shared_ptr<const text::Tokenizer> tokenizer;  // may be null if all data is tokens already
  std::optional<int64_t> vocab_size;  // no less than the tokenizer's size; every id is below it
  int threads = 1;
  hub::Cache cache{hub::default_cache_folder() / "tokens", config.cache_bytes()};

  Context with(DataConfig other) const {
    return {std::move(other), tokenizer, vocab_size, threads, cache};
  }
};

}  // namespace ingot::data
