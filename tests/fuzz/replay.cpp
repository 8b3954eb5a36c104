// Stands in for libFuzzer in an ordinary build. Runs a target on each file of a folder, and demands
// that it refuses exactly those whose names start with "bad-".

#include <fmt/format.h>

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "target.h"

int main(int count, char** arguments) {
  if (count != 2 || ingot::fs::is_empty(arguments[1])) {
    fmt::print(stderr, "name one folder of inputs\n");
    return EXIT_FAILURE;
  }
  int status = EXIT_SUCCESS;
  for (const auto& file : ingot::fs::directory_iterator(arguments[1])) {
    const auto name = file.path().filename().string();
    fmt::print(stderr, "{}\n", name);
    std::string refusal;
    try {
      ingot::fuzz::run(ingot::read_file(file));
    } catch (const ingot::InputError& error) {
      refusal = error.what();
    }
    if (refusal.empty() != name.starts_with("bad-")) continue;
    fmt::print(stderr, "  FAILED: {}\n", refusal.empty() ? "it was accepted" : refusal);
    status = EXIT_FAILURE;
  }
  return status;
}
