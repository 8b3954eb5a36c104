#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>

#include "data/formats/record_maker.h"

namespace ingot::data {

/// One value of a column that has passed Arrow's quick `Validate`; the offsets that it follows are
/// checked here. A string views the array. Nulls inside a struct are left out, since Arrow gives
/// each row the keys of all. Throws BadRow.
Cell cell_at(const arrow::Array& array, int64_t row);

}  // namespace ingot::data
