#include "text/jinja/limits.h"

#include <fmt/format.h>

#include <limits>

namespace ingot::text::jinja {
namespace {

constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();
thread_local size_t steps_left = kUnlimited;

}  // namespace

Budget::Budget() { steps_left = kMaxSteps; }
Budget::~Budget() { steps_left = kUnlimited; }

void spend(size_t steps) {
  if (steps > steps_left) {
    throw Error(fmt::format("rendering takes more than the limit of {} steps", kMaxSteps));
  }
  steps_left -= steps;
}

void append(std::string& text, std::string_view more) {
  if (text.size() + more.size() > kMaxTextBytes) {
    throw Error(fmt::format("a text grows past the limit of {} bytes", kMaxTextBytes));
  }
  spend_bytes(more.size());
  text += more;
}

void Level::refuse(int limit, std::string_view what) {
  throw Error(fmt::format("{} nest deeper than the limit of {}", what, limit));
}

}  // namespace ingot::text::jinja
