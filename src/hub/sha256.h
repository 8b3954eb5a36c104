#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ingot::hub {

/// The SHA-256 of `bytes`, as 64 hexadecimal digits.
std::string sha256(std::string_view bytes);

/// The same of a file's bytes, of which only a few are resident at a time. `each_piece` is called
/// between those, and may throw.
std::string file_sha256(const fs::path& path, const std::function<void()>& each_piece = {});

/// The name that Git gives to a file's content: 40 hexadecimal digits.
std::string file_git_hash(const fs::path& path);

}  // namespace ingot::hub
