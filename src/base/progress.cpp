#include "base/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/console.h"
#include "base/units.h"

namespace ingot {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 10;

bool can_draw() {
  const char* terminal = std::getenv("TERM");
  return console::is_terminal(stderr) && (terminal == nullptr || terminal != std::string("dumb"));
}

std::string with_bar(const std::string& text, double fraction) {
  // A line that reached the last column would wrap, and could not be drawn over.
  const int room = console::columns() - 1;
  const int width = std::min(30, room - static_cast<int>(text.size()) - 3);
  if (width < 5) return text.substr(0, room);
  const int filled = static_cast<int>(fraction * width);
  return fmt::format("[{:<{}}] {}", std::string(filled, '='), width, text);
}

}  // namespace

Progress::Progress(std::string unit, int64_t total, int64_t done)
    : unit_(std::move(unit)), total_(total), first_(done), draws_bar_(can_draw()) {}

Progress::~Progress() { console::show_status(""); }

void Progress::update(int64_t done, std::string_view detail) {
  const bool finished = done >= total_;
  const double pause = draws_bar_ ? kSecondsBetweenBars : kSecondsBetweenLines;
  if (shown_ && !finished && since_shown_.seconds() < pause) return;
  shown_ = true;
  since_shown_.restart();

  const double elapsed = since_start_.seconds();
  const double left = elapsed * static_cast<double>(total_ - done) /
                      static_cast<double>(std::max<int64_t>(1, done - first_));
  const auto text =
      fmt::format("{} {}/{}  {}  {}", unit_, done, total_, detail,
                  finished ? "took " + format_duration(elapsed) : format_duration(left) + " left");
  if (draws_bar_ && !finished) {
    console::show_status(with_bar(text, static_cast<double>(done) / static_cast<double>(total_)));
  } else {
    console::show_status("");
    console::note(text);
  }
}

}  // namespace ingot
