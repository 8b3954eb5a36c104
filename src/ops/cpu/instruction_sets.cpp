#include "ops/cpu/instruction_sets.h"

#include <hwy/targets.h>

namespace ingot::ops::cpu {
namespace {

/// As found before any is forced.
const std::vector<int64_t>& targets() {
  static const auto found = hwy::SupportedAndGeneratedTargets();
  return found;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_instruction_set(const std::string& name) {
  int64_t only = 0;
  for (const int64_t target : targets()) {
    if (name == hwy::TargetName(target)) only = target;
  }
  hwy::SetSupportedTargetsForTest(only);
}

}  // namespace ingot::ops::cpu
