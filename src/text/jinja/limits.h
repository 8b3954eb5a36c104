#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

// A template comes with a downloaded model, so all that it can use up is bounded.
namespace ingot::text::jinja {

inline constexpr size_t kMaxSourceBytes = 1'000'000;
/// Of tags and expressions in the source, and of lists and mappings.
inline constexpr int kMaxNesting = 100;
/// Tags and expressions under way at once, through all macro calls.
inline constexpr int kMaxRecursion = 600;
/// Of the output, and of any string.
inline constexpr size_t kMaxTextBytes = 128'000'000;
/// A step is a tag, an operation, or kBytesPerStep of text read or written.
inline constexpr size_t kMaxSteps = 20'000'000;
inline constexpr size_t kBytesPerStep = 32;
inline constexpr size_t kStepsPerItem = 5;  // of a new list or mapping

/// A template that cannot be parsed or rendered, or that raises an exception.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, int line = 0) : runtime_error(cause), line_(line) {}

  /// From 1; 0 if it is not known.
  int line() const { return line_; }

 private:
  int line_;
};

/// While one exists, the work of this thread counts against kMaxSteps.
class Budget {
 public:
  Budget();
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
};

void spend(size_t steps);
inline void spend_bytes(size_t bytes) { spend(1 + bytes / kBytesPerStep); }

/// Appends within kMaxTextBytes, and pays for it.
void append(std::string& text, std::string_view more);

/// Counts one level in `depth` while it exists. `what` names the things that nest.
class Level {
 public:
  Level(int& depth, int limit, std::string_view what) : depth_(depth) {
    if (depth >= limit) refuse(limit, what);
    ++depth;
  }
  ~Level() { --depth_; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

  [[noreturn]] static void refuse(int limit, std::string_view what);

 private:
  int& depth_;
};

}  // namespace ingot::text::jinja
