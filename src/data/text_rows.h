#pragma once

#include <memory>
#include <optional>

#include "base/random.h"
#include "data/corpus.h"
#include "data/dataset.h"

namespace ingot::data {

/// Joins the documents and cuts them into rows that share one token with the next.
///
/// With an `order`, each epoch joins them in an order of its own into a ring, starts cutting at a
/// place of its own, and shuffles the rows. So row boundaries move, as does the rest at the end
/// that fills no row.
std::unique_ptr<Rows> make_text_rows(std::shared_ptr<const Corpus> corpus, int64_t seq_len,
                                     Attend attend, std::optional<Random> order);

}  // namespace ingot::data
