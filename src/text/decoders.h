#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "text/node.h"

namespace ingot::text {

/// Turns the spellings of tokens back into text.
/// A new kind is a function and a line in the table of decoders.cpp.
class Decoder {
 public:
  using Tokens = std::vector<std::string>;
  using Step = std::function<void(Tokens&)>;

  /// `node` may be absent, and tokens are then joined by spaces.
  explicit Decoder(const std::optional<Node>& node);

  /// Valid UTF-8 goes in and comes out.
  std::string decode(Tokens tokens) const;

  /// What a token adds to a text between two others.
  std::string in_middle(std::string_view spelling) const;

 private:
  std::vector<Step> steps_;
  std::string place_;
  bool has_byte_fallback_ = false;
  size_t before_middle_ = 0;  // the bytes that the two others add
  size_t after_middle_ = 0;
};

}  // namespace ingot::text
