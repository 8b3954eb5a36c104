#pragma once

#include "data/windows.h"

namespace ingot::data {

/// The extent of a source, found from its files and the keys alone, without tokenizing.
struct Survey {
  Span span;         // within data.max_documents
  int64_t size = 0;  // in the units of Item::size; estimated from the start if it is streamed
  bool streams = false;
};

/// Reads up to data.max_documents if that is set, and otherwise a bounded part.
Survey survey(const SourceReader& source);

}  // namespace ingot::data
