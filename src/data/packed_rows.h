#pragma once

#include <memory>
#include <optional>

#include "base/random.h"
#include "data/corpus.h"
#include "data/rows.h"

namespace ingot::data {

/// Rows of whole documents, such as chats, and then padding. No attention or target crosses from
/// one to the next. A document is cut to `format.length + 1` tokens, and dropped if no target is
/// left; `tally` counts both.
///
/// With `pack`, documents share a row: in their own order, or under an `order` by best fit from the
/// longest down. An `order` also shuffles the rows, and never changes their number.
std::unique_ptr<Rows> make_packed_rows(std::shared_ptr<const Corpus> corpus, RowFormat format,
                                       bool pack, std::optional<Random> order, Tally& tally);

}  // namespace ingot::data
