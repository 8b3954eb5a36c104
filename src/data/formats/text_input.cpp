#include "data/formats/text_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <utility>

#include "base/unicode.h"
#include "base/units.h"

namespace ingot::data {
namespace {

constexpr int64_t kPage = 64 << 10;
/// Where the head of a file is ASCII, this much to each side of a piece tells its charset.
constexpr int64_t kSurroundings = 16 << 10;

/// Up to `length` bytes, less a UTF-8 character that the cut would split.
std::string_view sample(Bytes& bytes, int64_t offset, int64_t length) {
  const auto part = bytes.view(offset, length);
  return std::ssize(part) < length ? part : part.substr(0, complete_utf8_prefix(part));
}

}  // namespace

TextInput::TextInput(std::unique_ptr<Bytes> bytes, std::string name)
    : bytes_(std::move(bytes)),
      name_(std::move(name)),
      encoding_(detect_encoding(name_, sample(*bytes_, 0, kHead))) {
  // Decoding even nothing refuses an unknown code page.
  try {
    decode(0, 0);
  } catch (const DecodingError& error) {
    throw InputError({.place = name_, .cause = error.what(), .fix = error.fix});
  }
}

int64_t TextInput::offset_of(int64_t position) const {
  return static_cast<int64_t>(encoding_.mark + position * encoding_.width);
}

std::string_view TextInput::units(int64_t position) {
  if (encoding_.width == 1) return bytes_->view(offset_of(position), kPage);
  if (position < page_start_ || position >= page_start_ + std::ssize(page_)) {
    page_ = narrow(bytes_->view(offset_of(position), kPage), encoding_);
    page_start_ = position;
  }
  return std::string_view(page_).substr(position - page_start_);
}

int TextInput::at(int64_t position) {
  const auto rest = units(position);
  return rest.empty() ? kEnd : static_cast<uint8_t>(rest.front());
}

int64_t TextInput::scan(std::string_view set, bool wanted, int64_t from, int64_t limit) {
  std::bitset<256> members;
  for (const uint8_t member : set) members[member] = true;
  const auto stops = [&](uint8_t unit) { return members[unit] == wanted; };
  while (from < limit) {
    const auto part = units(from).substr(0, limit - from);
    const int64_t passed = wanted && set.size() == 1
                               ? static_cast<int64_t>(std::min(part.find(set[0]), part.size()))
                               : std::ranges::find_if(part, stops) - part.begin();
    from += passed;
    if (part.empty() || passed < std::ssize(part)) break;
  }
  return from;
}

int64_t TextInput::find(std::string_view stops, int64_t from, int64_t limit) {
  return scan(stops, /*wanted=*/true, from, limit);
}

int64_t TextInput::skip(std::string_view blanks, int64_t from, int64_t limit) {
  return scan(blanks, /*wanted=*/false, from, limit);
}

Charset TextInput::charset_around(int64_t begin, int64_t end) {
  if (is_ascii(bytes_->view(begin, end - begin))) return Charset::kAscii;
  constexpr int64_t kLongestTail = 3;
  int64_t from = std::max<int64_t>(begin - kSurroundings, 0);
  for (const int64_t last = std::min(from + kLongestTail, begin);
       from < last && is_continuation(at(from));) {
    ++from;
  }
  return guess_charset(sample(*bytes_, from, end + kSurroundings - from));
}

std::string_view TextInput::decode(int64_t begin, int64_t end) {
  auto encoding = encoding_;
  if (encoding.charset == Charset::kAscii) encoding.charset = charset_around(begin, end);
  const int64_t offset = offset_of(begin);
  return ingot::decode(bytes_->view(offset, offset_of(end) - offset), encoding, offset, decoded_);
}

void TextInput::forget_before(int64_t position) {
  bytes_->forget_before(offset_of(position) - kSurroundings);
}

std::optional<int64_t> TextInput::windows(int64_t size, bool anywhere) {
  if (const auto bytes = bytes_->size(); bytes && anywhere) {
    return std::max<int64_t>(ceil_div(*bytes - offset_of(0), offset_of(size) - offset_of(0)), 1);
  }
  return at(size) == kEnd ? std::optional<int64_t>(1) : std::nullopt;
}

double TextInput::share_before(int64_t position) const {
  return bytes_->share_before(offset_of(position));
}

int64_t TextInput::line_of(int64_t position) {
  if (!counting_) counting_ = bytes_->clone();
  if (position < counted_) {
    counted_ = 0;
    line_ = 1;
  }
  while (counted_ < position) {
    const int64_t offset = offset_of(counted_);
    counted_ = std::min(counted_ + kHead, position);
    counting_->forget_before(offset);
    const auto part = narrow(counting_->view(offset, offset_of(counted_) - offset), encoding_);
    line_ += std::ranges::count(part, '\n');
  }
  return line_;
}

std::string TextInput::place(int64_t position) {
  return fmt::format("{}:{}", name_, line_of(position));
}

std::string TextInput::place(const DecodingError& error) {
  return place(static_cast<int64_t>((error.offset - encoding_.mark) / encoding_.width));
}

}  // namespace ingot::data
