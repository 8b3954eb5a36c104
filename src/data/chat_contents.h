#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace ingot::data {

/// What is said in a chat, without roles or any template.
inline void append_contents(const Json& messages, std::vector<std::string>& texts) {
  for (const auto& message : messages) {
    const Json content = message.value("content", Json());
    if (content.is_string()) texts.push_back(content);
    for (const auto& part : content) {
      if (part.contains("text") && part["text"].is_string()) texts.push_back(part["text"]);
    }
  }
}

}  // namespace ingot::data
