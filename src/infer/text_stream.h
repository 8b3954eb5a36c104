#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace ingot::infer {

/// Turns the bytes of successive tokens into valid UTF-8. A character that spans tokens is held
/// back until it is whole, and each broken sequence becomes U+FFFD.
class TextStream {
 public:
  struct Options {
    bool drops_first_space = false;  // the one that SentencePiece puts before a text
    std::string end;                 // text that ends the stream, and is not a part of it
  };

  TextStream() = default;
  explicit TextStream(Options options) : options_(std::move(options)) {}

  std::string push(std::string_view bytes);
  bool ended() const { return ended_; }
  /// What is still held back.
  std::string finish();

 private:
  void add(char byte);
  void give_up_pending();

  Options options_;
  std::string pending_;  // the start of a character
  std::string text_;     // whole characters that may be the start of the end
  bool ended_ = false;
};

}  // namespace ingot::infer
