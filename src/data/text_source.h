#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "data/source.h"
#include "data/texts.h"

namespace ingot::data {

/// Tokenizes and frames the documents, freeing each text once it is done with it.
std::shared_ptr<const Source> make_text_source(Texts texts, const DataConfig& config,
                                               const text::Tokenizer& tokenizer,
                                               std::optional<int64_t> vocab_size);

/// "1 document", "2.50k documents".
std::string count_documents(int64_t count);

}  // namespace ingot::data
