#pragma once

#include <optional>
#include <string>
#include <string_view>

// The numbers in an answer, each in one spelling: "$1,200.50" is "1200.5".
namespace ingot::tasks {

/// The number that follows the first "####".
std::optional<std::string> marked_number(std::string_view text);
std::optional<std::string> last_number(std::string_view text);
/// The line that follows the last "####"; without that mark, the whole text.
std::string_view stated_result(std::string_view text);
/// If the text is a number and nothing else.
std::optional<std::string> sole_number(std::string_view text);

}  // namespace ingot::tasks
