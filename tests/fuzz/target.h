#pragma once

#include <string_view>

#include "base/files.h"

namespace ingot::fuzz {

/// Each target defines this. It may refuse an input with an InputError; any other exception, and
/// anything that a sanitizer reports, is a fault.
void run(std::string_view input);

/// Throws std::logic_error unless a parser has kept its promise.
void expect(bool kept, const char* promise);

/// A temporary file that holds `bytes` until the next call.
const fs::path& as_file(std::string_view bytes);

/// Takes the first line off `input`.
std::string_view take_line(std::string_view& input);

}  // namespace ingot::fuzz
