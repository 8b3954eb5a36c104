#pragma once

#include <string>
#include <string_view>

namespace ingot::infer {

/// Turns the bytes of successive tokens into valid UTF-8. A character that spans tokens is held
/// back until it is whole, and each broken sequence becomes U+FFFD.
class TextStream {
 public:
  std::string push(std::string_view bytes);
  /// What is still held back.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace ingot::infer
