#pragma once

namespace ingot::cli {

/// An InputError if what the program has added takes a name twice, or has a default that its own
/// limits refuse.
void check_extensions();

}  // namespace ingot::cli
