#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

// From the bytes of a text file to UTF-8, a piece at a time.
namespace ingot {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

enum class Charset {
  kAscii,  // so far: what follows may be any of the next three
  kUtf8,
  kWindows1252,
  kOther,  // a code page that cannot be read
  kWide,   // UTF-16 or UTF-32
};

struct Encoding {
  Charset charset = Charset::kUtf8;
  size_t width = 1;  // bytes to a code unit
  bool big_endian = false;
  size_t mark = 0;  // the length of the byte order mark
};

/// Bytes that are not text in their encoding. The caller knows the file and line.
struct DecodingError : std::runtime_error {
  DecodingError(size_t at, const std::string& cause, std::string how)
      : std::runtime_error(cause), offset(at), fix(std::move(how)) {}

  size_t offset;  // in the file
  std::string fix;
};

/// Throws an InputError if the first bytes are those of a well-known format other than text.
void refuse_known_formats(const std::string& name, std::string_view bytes);

bool is_ascii(std::string_view bytes);

/// The likeliest charset of one-byte units. `bytes` must not be cut inside a UTF-8 character.
Charset guess_charset(std::string_view bytes);

/// The encoding of a file that starts with `head`. Binary data is an InputError.
Encoding detect_encoding(const std::string& name, std::string_view head);

/// Whole characters, which lie at byte `origin` of their file, as UTF-8: a view of `bytes` or of
/// `buffer`. Throws DecodingError.
std::string_view decode(std::string_view bytes, const Encoding& encoding, size_t origin,
                        std::string& buffer);

/// A byte for each code unit, in the manner of UTF-8: ASCII stays, and 10xxxxxx is a unit that
/// continues a character.
std::string narrow(std::string_view bytes, const Encoding& encoding);

/// Appends `text` with each CRLF turned into LF.
void append_with_line_feeds(std::string_view text, std::string& to);

}  // namespace ingot
