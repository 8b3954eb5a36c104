#pragma once

#include <functional>
#include <memory>
#include <string>

#include "data/catalog.h"
#include "text/tokenizer.h"

// Tokenizing a catalog's training data outside a run, on all threads and in bounded memory.
namespace ingot::data {

/// Writes shards and the tokenizer to `folder`, whole or not at all, and shows its progress. Only
/// an empty folder or one of earlier shards is replaced. Returns what it wrote, for people.
std::string prepare(const Catalog& catalog, const std::shared_ptr<const text::Tokenizer>& tokenizer,
                    const fs::path& folder);

/// Gives `print` a JSON array of ids for each document, a line each, with no marker added.
void print_tokens(const Catalog& catalog, std::shared_ptr<const text::Tokenizer> tokenizer,
                  const std::function<void(std::string_view)>& print);

}  // namespace ingot::data
