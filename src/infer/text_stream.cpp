#include "infer/text_stream.h"

#include <utility>

namespace ingot::infer {
namespace {

/// The bytes of the character that `lead` opens; 0 if it opens none.
size_t character_size(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

bool continues(std::string_view begun, unsigned char byte) {
  // Some leads narrow the second byte, to rule out overlong forms, surrogates and too large codes.
  if (begun == "\xe0") return byte >= 0xa0 && byte <= 0xbf;
  if (begun == "\xed") return byte >= 0x80 && byte <= 0x9f;
  if (begun == "\xf0") return byte >= 0x90 && byte <= 0xbf;
  if (begun == "\xf4") return byte >= 0x80 && byte <= 0x8f;
  return byte >= 0x80 && byte <= 0xbf;
}

}  // namespace

std::string TextStream::push(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!continues(pending_, byte)) text += finish();
    pending_ += byte;
    const size_t size = character_size(pending_.front());
    if (size == 0) {
      text += finish();
    } else if (size == pending_.size()) {
      text += std::exchange(pending_, "");
    }
  }
  return text;
}

std::string TextStream::finish() { return std::exchange(pending_, "").empty() ? "" : "\ufffd"; }

}  // namespace ingot::infer
