#pragma once

#include <string>

#include "config/keys.h"

// Documentation made from the declarations. The fields' present values are shown as defaults.
namespace ingot::config {

/// For --help.
std::string key_help(const Keys& keys);
/// A Markdown table per section.
std::string key_reference(const Keys& keys);

}  // namespace ingot::config
