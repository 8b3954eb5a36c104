#pragma once

#include <optional>
#include <string>

#include "text/tokenizer.h"

namespace ingot::data {

/// How chats became tokens.
struct ChatStyle {
  std::string template_source;
  std::optional<text::TokenId> end_of_turn;

  bool operator==(const ChatStyle&) const = default;
};

}  // namespace ingot::data
