#pragma once

#include <string>

namespace ingot::report {

/// Quoted where RFC 4180 needs it, and with a ' before what a spreadsheet would take for a formula.
inline std::string text_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char byte : text) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

}  // namespace ingot::report
