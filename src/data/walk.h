#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "base/random.h"
#include "data/rows.h"
#include "data/windows.h"

namespace ingot::data {

/// One pass over the windows of a span.
///
/// Without an `order` it goes from the first to the last. With one, the files are cut into parts
/// by their sizes alone: about a window each, or a whole file if that is remote or can only be read
/// from its start. The parts are shuffled, and a few open ones give a window each in turn.
struct Walk {
  Span span;
  std::optional<Random> order;
  Cursor from;  // where an earlier pass stood; one from other data is harmless
};

/// Takes a window and the cursor from which it is the first, and says whether to go on.
using WindowVisitor = std::function<bool(Window, const Cursor&)>;

/// Downloads each remote file while the one before it is read.
void for_each_window(const SourceReader& source, const Walk& walk, const WindowVisitor& visit,
                     const std::stop_token& stop = {});

}  // namespace ingot::data
