#include <algorithm>
#include <array>
#include <sstream>

#include "support/scratch.h"

namespace ingot::test {
namespace {

/// A folder includes only those before it. docs/architecture.md says what each is for.
constexpr std::array<std::string_view, 19> kLayers{
    "base",  "config", "hub",   "text",  "data",  "parallel", "ingot", "extend", "params", "ops",
    "model", "optim",  "infer", "tasks", "adapt", "report",   "sweep", "train",  "cli"};

auto layer_of(const fs::path& relative) {
  return std::ranges::find(kLayers, relative.begin()->string());
}

/// Calls `visit(file, header, quoted)` for each include under src/.
template <class Visit>
void for_each_include(const Visit& visit) {
  const auto root = fs::path(INGOT_SOURCE_DIR) / "src";
  constexpr std::string_view kInclude = "#include ";
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    std::istringstream lines(read_file(entry.path()));
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with(kInclude)) continue;
      const size_t begin = kInclude.size() + 1;
      visit(entry.path().lexically_relative(root),
            line.substr(begin, line.find_first_of("\">", begin) - begin), line[begin - 1] == '"');
    }
  }
}

TEST(Layers, AFolderIncludesOnlyThoseBeforeIt) {
  int includes = 0;
  for_each_include([&](const fs::path& file, const std::string& header, bool quoted) {
    ++includes;
    EXPECT_TRUE(layer_of(file) != kLayers.end()) << file << " is in no layer";
    EXPECT_TRUE(!quoted || layer_of(header) <= layer_of(file)) << file << " includes " << header;
  });
  EXPECT_GT(includes, 100);
}

TEST(Layers, ThePublicHeaderIncludesNoOther) {
  for_each_include([](const fs::path& file, const std::string& header, bool quoted) {
    if (file.parent_path() != "ingot") return;
    const bool is_standard = header.find_first_of("./") == std::string::npos;
    EXPECT_TRUE(!quoted && (is_standard || header.starts_with("ATen/"))) << header;
  });
}

TEST(Layers, LibTorchStaysOutOfTheLowLayersAndTheKernels) {
  for_each_include([](const fs::path& file, const std::string& header, bool /*quoted*/) {
    const bool is_c10d = header.starts_with("torch/csrc/distributed/");
    const bool is_autograd =
        header.starts_with("torch/") && !header.starts_with("torch/headeronly/") && !is_c10d;
    const bool is_torch =
        is_autograd || is_c10d || header.starts_with("ATen/") || header.starts_with("c10/");
    EXPECT_FALSE(file.parent_path() == "parallel/host" &&
                 fs::path(header).parent_path() == "parallel" && header != "parallel/mesh.h")
        << file << " includes " << header;
    const bool is_low =
        layer_of(file) <= layer_of("data") || layer_of(file) == layer_of("report") ||
        layer_of(file) == layer_of("sweep") || file == "parallel/mesh.h" ||
        file.parent_path() == "parallel/host" || file.parent_path().parent_path() == "ops";
    EXPECT_FALSE(is_torch && is_low) << file << " includes " << header;
    EXPECT_FALSE(is_c10d && file.parent_path() != "parallel") << file << " includes " << header;
    EXPECT_FALSE(is_autograd && file != "ops/autograd.cpp") << file << " includes " << header;
  });
}

}  // namespace
}  // namespace ingot::test
