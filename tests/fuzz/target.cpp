#include "target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "base/error.h"

namespace ingot::fuzz {

void expect(bool kept, const char* promise) {
  if (!kept) throw std::logic_error(fmt::format("a promise is broken: {}", promise));
}

const fs::path& as_file(std::string_view bytes) {
  static const struct File {
    fs::path path = fs::temp_directory_path() / fmt::format("ingot-fuzz-{}.json", ::getpid());
    ~File() { ::unlink(path.c_str()); }
  } file;
  OutputFile(file.path).write(bytes);
  return file.path;
}

std::string_view take_line(std::string_view& input) {
  const auto line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(input.size(), line.size() + 1));
  return line;
}

}  // namespace ingot::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks this name up.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    ingot::fuzz::run({reinterpret_cast<const char*>(bytes), size});
  } catch (const ingot::InputError& error) {
    ingot::fuzz::expect(!error.problem().cause.empty() && !error.problem().fix.empty(),
                        "a refusal has a cause and a fix");
  }
  return 0;
}
