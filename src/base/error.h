#pragma once

#include <exception>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

/// What is wrong with the user's input. At least one of `place` and `key` is set.
struct Problem {
  std::string place;  // a file, "file:line" or a command-line flag
  std::string key;    // a full config key; the CLI adds the place where it was set
  std::string cause;  // with the offending values
  std::string fix;    // what to do instead
};

/// Bad input or configuration: exit status 2. Any other exception is exit status 1.
class InputError : public std::exception {
 public:
  explicit InputError(Problem problem);

  /// "place: key: cause", then "  fix: ..." on a second line.
  const char* what() const noexcept override { return message_.c_str(); }
  const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
  std::string message_;
};

/// The candidate that `word` is most likely a misspelling of, or "" if none is close.
std::string nearest_word(std::string_view word, std::span<const std::string> candidates);

}  // namespace ingot
