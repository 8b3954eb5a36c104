#pragma once

#include <vector>

#include "data/catalog.h"
#include "data/source.h"

namespace ingot::data {

/// Warns of keys that are set, but that sources of these kinds give nothing to do. That is a likely
/// mistake, but harmless in a shared recipe.
void warn_of_idle_keys(const Catalog& catalog, const std::vector<Source::Kind>& kinds);

}  // namespace ingot::data
