#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "data/dataset.h"
#include "data/paths.h"

// Files as documents. A new format is a reader and a line in the table of documents.cpp.
namespace ingot::data {

/// Takes a document, valid only during the call, and says whether to go on.
using DocumentVisitor = std::function<bool(std::string_view)>;

/// Visits the documents of a file in order, as UTF-8; an empty or null one is "". The suffix
/// decides the format, and an unknown one means plain text.
void for_each_document(const fs::path& file, const std::string& text_field,
                       const DocumentVisitor& visit);

/// Whether the suffix says that the file holds ids rather than documents.
bool is_token_file(const fs::path& file);

/// Whether the suffix says that the file is one document, with no fields.
bool is_plain_text(const fs::path& file);

}  // namespace ingot::data
