#pragma once

#include <memory>
#include <optional>

#include "base/random.h"
#include "data/corpus.h"
#include "data/data_config.h"
#include "data/rows.h"

namespace ingot::data {

/// Joins the documents into a ring, and cuts `count` rows from it that share one token with the
/// next.
///
/// With an `order`, each epoch joins them in an order of its own, starts cutting at a place of its
/// own, and shuffles the rows. So row boundaries move, as does any rest that fills no row.
std::unique_ptr<Rows> make_text_rows(std::shared_ptr<const Corpus> corpus, int64_t count,
                                     RowFormat format, Attend attend, std::optional<Random> order,
                                     int64_t epoch);

}  // namespace ingot::data
