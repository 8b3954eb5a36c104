#include "base/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <cerrno>
#include <mutex>
#include <system_error>
#include <utility>

namespace ingot::console {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::mutex stderr_mutex;
std::string status_line;
bool is_muted = false;
std::function<void(std::string_view)> warning_listener;

/// A closed or full stderr is no reason to stop.
void write_stderr(std::string_view text) {
  if (!is_muted) std::fwrite(text.data(), 1, text.size(), stderr);
}

bool is_unsafe(int32_t code) {
  if (code == '\n' || code == '\t') return false;
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC;
}

}  // namespace

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

std::string escape(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    int32_t code = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    const auto length = utf8proc_iterate(bytes, std::ssize(text), &code);
    if (length < 0 || (length == 1 && is_unsafe(code))) {
      safe += fmt::format("\\x{:02x}", bytes[0]);
    } else if (is_unsafe(code)) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += text.substr(0, length);
    }
    text.remove_prefix(length < 0 ? 1 : length);
  }
  return safe;
}

void print(std::string_view text) {
  const std::string shown = is_terminal(stdout) ? escape(text) : std::string(text);
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
  }
}

void note(std::string_view line) {
  const std::scoped_lock lock(stderr_mutex);
  write_stderr(
      fmt::format("{}{}\n{}", status_line.empty() ? "" : kClearLine, escape(line), status_line));
}

void warn(std::string_view line) {
  note(fmt::format("warning: {}", line));
  if (warning_listener) warning_listener(line);
}

void hear_warnings(std::function<void(std::string_view)> listener) {
  warning_listener = std::move(listener);
}

void mute(bool muted) {
  const std::scoped_lock lock(stderr_mutex);
  is_muted = muted;
}

void show_status(std::string line) {
  const std::scoped_lock lock(stderr_mutex);
  if (line.empty() && status_line.empty()) return;
  status_line = std::move(line);
  write_stderr(fmt::format("{}{}", kClearLine, status_line));
}

int columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace ingot::console
