#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// The part of reading a .safetensors file that needs no LibTorch.
namespace ingot::params {

struct StoredTensor {
  std::string type;  // as the header spells it
  std::vector<int64_t> shape;
  std::string_view bytes;  // for a floating-point type, exactly as many as the shape needs
};

/// The tensors in the bytes of a whole file, by name. Any damage to the header is an InputError.
std::map<std::string, StoredTensor> read_safetensors_header(const fs::path& path,
                                                            std::string_view bytes);

/// The bytes of one element of F16, BF16, F32 or F64; 0 for other types.
int64_t float_width(std::string_view type);

[[noreturn]] void refuse_damaged(const fs::path& path, std::string cause);

}  // namespace ingot::params
