#include "infer/text_stream.h"

#include <algorithm>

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

void TextStream::add(char byte) {
  if (!continues(pending_, byte)) give_up_pending();
  pending_ += byte;
  const size_t size = character_size(pending_.front());
  if (size == 0) {
    give_up_pending();
  } else if (size == pending_.size()) {
    text_ += std::exchange(pending_, "");
  }
}

void TextStream::give_up_pending() {
  if (!std::exchange(pending_, "").empty()) text_ += "\ufffd";
}

std::string TextStream::push(std::string_view bytes) {
  const std::string& end = options_.end;
  for (const char byte : bytes) {
    if (ended_) break;
    if (std::exchange(options_.drops_first_space, false) && byte == ' ') continue;
    add(byte);
    ended_ = !end.empty() && text_.ends_with(end);
    if (ended_) text_.resize(text_.size() - end.size());
  }
  size_t held = ended_ ? 0 : std::min(text_.size(), end.size());
  while (!text_.ends_with(std::string_view(end).substr(0, held))) --held;
  std::string ready = text_.substr(0, text_.size() - held);
  text_.erase(0, ready.size());
  return ready;
}

std::string TextStream::finish() {
  give_up_pending();
  return std::exchange(text_, "");
}

}  // namespace ingot::infer
