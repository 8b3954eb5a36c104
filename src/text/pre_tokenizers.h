#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "text/node.h"

namespace ingot::text {

/// Cuts text into the words that the model merges one at a time.
/// A new kind is a function and a line in the table of pre_tokenizers.cpp.
class PreTokenizer {
 public:
  /// Takes a piece that is not empty, and that is valid only during the call.
  using Emit = std::function<void(std::string_view)>;
  using Step = std::function<void(std::string_view, const Emit&)>;

  /// `node` may be absent.
  explicit PreTokenizer(const std::optional<Node>& node);

  /// Whether the vocabulary spells bytes (byte_alphabet.h). Words are plain bytes either way.
  bool is_byte_level() const { return byte_level_; }

  /// `text` is valid UTF-8, and not empty.
  void split(std::string_view text, const Emit& emit) const { run(0, text, emit); }

 private:
  void run(size_t step, std::string_view text, const Emit& emit) const;

  std::vector<Step> steps_;
  bool byte_level_ = false;
};

}  // namespace ingot::text
