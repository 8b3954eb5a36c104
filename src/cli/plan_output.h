#pragma once

#include "train/plan.h"

// What `ingot plan` prints.
namespace ingot::cli {

Json describe(const train::Plan& plan);
std::string as_text(const train::Plan& plan, const Json& facts);

}  // namespace ingot::cli
