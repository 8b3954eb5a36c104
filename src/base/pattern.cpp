#include "base/pattern.h"

#include <fmt/format.h>

#include <array>
#include <memory>

#include "base/error.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace ingot {

bool pattern_matches(const std::string& pattern, std::string_view text, const std::string& key) {
  int error = 0;
  size_t offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), 0, &error,
                    &offset, nullptr),
      pcre2_code_free);
  if (!code) {
    std::array<char, 256> message{};
    pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
    throw InputError({
        .key = key,
        .cause = fmt::format("{} is not a regular expression: {}", pattern, message.data()),
        .fix = "correct it; any run of characters is .* and a literal bracket is \\[",
    });
  }
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0,
                     match.get(), nullptr) >= 0;
}

}  // namespace ingot
