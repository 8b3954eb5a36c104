#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Python's operations on strings, for UTF-8. They spend steps.
namespace ingot::text::jinja {

/// The bytes of the character at either end of a text that is not empty.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);
char32_t code_point(std::string_view character);
size_t count_characters(std::string_view text);

bool is_space(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_digit(char32_t code);

/// The offset of `part` at or after `from`, or npos. Takes linear time.
size_t search(std::string_view text, std::string_view part, size_t from = 0);
size_t search_backwards(std::string_view text, std::string_view part);

/// Takes `characters` off the ends, or else white space.
using Characters = std::optional<std::string_view>;
std::string_view lstrip(std::string_view text, Characters characters = {});
std::string_view rstrip(std::string_view text, Characters characters = {});
std::string_view strip(std::string_view text, Characters characters = {});

/// Cuts at `separator`, or else at runs of white space, `limit` times unless that is negative.
std::vector<std::string_view> split(std::string_view text, Characters separator, int64_t limit);
std::vector<std::string_view> rsplit(std::string_view text, Characters separator, int64_t limit);
std::vector<std::string_view> split_lines(std::string_view text, bool keep_ends);

std::string replace(std::string_view text, std::string_view from, std::string_view to,
                    int64_t limit);

std::string upper(std::string_view text);
std::string lower(std::string_view text);
/// Lower case, but for the first character and each one after a character that `ends_word`.
std::string capitalize(std::string_view text, bool (*ends_word)(char32_t) = nullptr);

std::string escape_html(std::string_view text);

}  // namespace ingot::text::jinja
