#pragma once

#include "text/piece.h"

namespace ingot::text {

/// One of Unicode's four normal forms.
struct NormalForm {
  bool composed;
  bool compatible;

  void rewrite(Rewrite& text) const;
  /// Whether nothing before this character can change it or what follows it.
  bool starts_afresh(char32_t character) const;
};

}  // namespace ingot::text
