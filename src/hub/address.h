#pragma once

#include <string>
#include <string_view>

namespace ingot::hub {

/// Whether a place is an http(s):// or hf:// address rather than a path.
bool is_remote(std::string_view place);

/// The address without credentials: the only form that may be printed or stored. *** stands for a
/// user name and password, and for all query parameters but a few that are known to be harmless.
/// A path is returned as it is.
std::string redacted(std::string_view place);

/// The text with each URL in it redacted, for a message that may quote what the user typed.
std::string with_urls_redacted(std::string text);

/// Whether `redacted` has taken something from this address.
bool lacks_credentials(std::string_view address);

/// The InputError for such an address, when the cache does not have what it names.
[[noreturn]] void refuse_without_credentials(const std::string& address);

/// The scheme, host and path of a URL.
std::string bare_url(std::string_view url);

/// Percent-encodes all but ASCII letters, digits, -._~ and the characters of `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");

/// Whether the text is `length` lower-case hexadecimal digits.
bool is_hash(std::string_view text, size_t length);

}  // namespace ingot::hub
