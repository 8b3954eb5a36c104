#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ingot {

/// The 64-bit XXH3 hash of `bytes`, as 16 hexadecimal digits.
std::string checksum(std::string_view bytes);

/// The same of bytes that come in pieces.
class Checksum {
 public:
  Checksum();

  void add(std::string_view bytes);
  std::string digits() const;

 private:
  std::shared_ptr<void> state_;
};

/// The same of a file's bytes, of which only a few are resident at a time.
std::string file_checksum(const fs::path& path);

}  // namespace ingot
