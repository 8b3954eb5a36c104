#pragma once

#include <string>
#include <vector>

namespace ingot::ops::cpu {

/// The instruction sets that the kernels are built for and this processor has, best first.
std::vector<std::string> instruction_sets();

/// Holds the kernels to one of those; "" goes back to the best.
void use_instruction_set(const std::string& name);

}  // namespace ingot::ops::cpu
