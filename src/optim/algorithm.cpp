#include "optim/algorithm.h"

#include <algorithm>

namespace ingot::optim {
namespace {

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> table{
      adamw(),
  };
  return table;
}

}  // namespace

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const auto& algorithm : algorithms()) names.push_back(algorithm.name);
  return names;
}

const Algorithm& algorithm_named(const std::string& name) {
  const auto& table = algorithms();
  return table.at(std::ranges::find(table, name, &Algorithm::name) - table.begin());
}

}  // namespace ingot::optim
