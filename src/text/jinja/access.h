#pragma once

#include <memory>

#include "text/jinja/value.h"

// Reaching into values. What a value lacks is undefined; reaching into an undefined one is an
// Error.
namespace ingot::text::jinja {

/// `object.name`: a method if there is one of that name, else an entry.
Value attribute(const Value& object, std::string_view name);

/// `object[key]`: an entry or an item if there is one, else an attribute.
Value subscript(const Value& object, const Value& key);

/// `object[start:stop:step]`, where a bound that is left out is none.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

/// What a loop over `object` visits: items, keys or characters. An undefined value has none.
std::shared_ptr<const List> iterate(const Value& object);

size_t length(const Value& object);

/// The (key, value) tuples of a mapping.
Items pairs_of(const Value& mapping);

}  // namespace ingot::text::jinja
