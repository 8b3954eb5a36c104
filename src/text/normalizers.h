#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "text/node.h"
#include "text/piece.h"
#include "text/seam.h"

namespace ingot::text {

/// Rewrites text before it is split into words.
/// A new kind is a function and a line in the table of normalizers.cpp.
class Normalizer {
 public:
  struct Step {
    std::function<void(Rewrite&)> rewrite;
    /// Whether a text that is cut between these characters is rewritten the same.
    std::function<bool(char32_t, char32_t)> separates = [](char32_t, char32_t) { return true; };
  };

  /// `node` may be absent.
  explicit Normalizer(const std::optional<Node>& node);

  /// The result lies in `storage`, or is `piece` itself. It may be empty.
  Piece run(Piece piece, std::optional<Rewrite>& storage) const;

  /// What is certain to lie around the seam afterwards; nothing if its sides affect each other.
  Seam carry(Seam seam) const;

 private:
  std::vector<Step> steps_;
  std::string place_;
};

}  // namespace ingot::text
