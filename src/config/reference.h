#pragma once

#include <string>

#include "config/keys.h"

// Documentation made from the declarations. The fields' present values are shown as defaults.
namespace ingot::config {

/// Each key, followed by those nested in it. N stands for the number of an item of a list.
std::vector<Key> flattened(const Keys& keys);

/// For --help.
std::string key_help(const Keys& keys);
/// A Markdown table per section.
std::string key_reference(const Keys& keys);

}  // namespace ingot::config
