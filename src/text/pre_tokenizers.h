#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "text/node.h"
#include "text/piece.h"

namespace ingot::text {

/// Cuts text into the words that the model takes one at a time.
/// A new kind is a function and a line in the table of pre_tokenizers.cpp.
class PreTokenizer {
 public:
  /// Takes a piece that is not empty, and that is valid only during the call.
  using Emit = std::function<void(const Piece&)>;

  /// What becomes of a place between two characters when a text is cut there.
  struct Gap {
    enum class State {
      kUnsafe,     // other words could come of it
      kInWord,     // the same words come of it, but one of them is in two parts
      kEitherWay,  // as kInWord or as kBetweenWords
      kBetweenWords,
    };

    char32_t left = 0;
    char32_t right = 0;
    State state = State::kInWord;
  };

  struct Step {
    std::function<void(const Piece&, const Emit&)> split;
    std::function<Gap(Gap)> carry;
  };

  /// `node` may be absent.
  explicit PreTokenizer(const std::optional<Node>& node);

  /// Whether the vocabulary spells bytes (byte_alphabet.h).
  bool is_byte_level() const { return byte_level_; }
  /// Whether words are yet to be spelled so. That is left to the caller, who knows most of them.
  bool leaves_spelling() const { return leaves_spelling_; }

  /// `piece` is not empty.
  void split(const Piece& piece, const Emit& emit) const { run(0, piece, emit); }

  Gap carry(Gap gap) const;

 private:
  void run(size_t step, const Piece& piece, const Emit& emit) const;

  std::vector<Step> steps_;
  bool byte_level_ = false;
  bool leaves_spelling_ = false;
};

/// The settings of a Metaspace pre-tokenizer or decoder.
struct Metaspace {
  enum class Prepend { kAlways, kFirst, kNever };

  explicit Metaspace(const Node& node);

  std::string mark;
  Prepend prepend = Prepend::kAlways;
};

}  // namespace ingot::text
