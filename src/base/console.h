#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

// Results go to stdout; everything else goes to stderr.
namespace ingot::console {

bool is_terminal(std::FILE* stream);

/// Makes text harmless to a terminal. Control characters other than newline and tab, direction
/// overrides and bytes that are not UTF-8 become escapes such as \x1b and \u202e.
std::string escape(std::string_view text);

/// Writes to stdout and flushes; escaped on a terminal, else byte for byte. Throws if it fails.
void print(std::string_view text);

/// Writes an escaped line to stderr, above the status line if one is shown.
void note(std::string_view line);
void warn(std::string_view line);

/// While muted, notes, warnings and the status line are dropped.
void mute(bool muted);
/// Also gives each warning to `listener`. Set it before there are other threads that warn.
void hear_warnings(std::function<void(std::string_view)> listener);

/// Shows a line at the foot of the terminal, in place of the last one. "" removes it.
void show_status(std::string line);

/// The width of the terminal on stderr.
int columns();

}  // namespace ingot::console
