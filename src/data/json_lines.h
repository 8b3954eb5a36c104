#pragma once

#include "data/documents.h"

namespace ingot::data {

/// One JSON object a line, with the document in `text_field`. Only LF ends a line.
void read_json_lines(const fs::path& file, const std::string& text_field,
                     const DocumentVisitor& visit);

}  // namespace ingot::data
