#pragma once

#include <cstdint>
#include <string_view>

#include "base/files.h"

namespace ingot::data {

/// Where the ids of a token file lie, and how each is stored.
struct TokenLayout {
  size_t offset = 0;  // of the first id, in bytes
  size_t width = 2;   // 1, 2, 4 or 8 bytes
  bool is_signed = false;
  bool big_endian = false;
  int64_t count = 0;
};

/// Reads the header of a NumPy or llm.c file; a .bin file with neither is nanoGPT's bare uint16.
/// A file of another length than its header says is an InputError.
TokenLayout read_token_layout(const fs::path& path, std::string_view bytes);

}  // namespace ingot::data
