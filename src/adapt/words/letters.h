#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the methods need to know of Unicode. All text must be valid UTF-8.
namespace ingot::adapt {

std::string_view without_outer_space(std::string_view text);

std::string in_lower_case(std::string_view text);
/// Each run of cased letters starts upper and goes on lower.
std::string in_title_case(std::string_view text);

/// Whether it is empty, all numeric, all ASCII punctuation or all white space.
bool is_symbolic(std::string_view text);

/// A number for the most frequent Script property among its characters; of equals, the first met.
int main_script(std::string_view text);

}  // namespace ingot::adapt
