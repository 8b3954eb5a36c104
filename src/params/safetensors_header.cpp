#include "params/safetensors_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace ingot::params {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLargestHeader = 100'000'000;  // the format's own limit

bool fits(const StoredTensor& tensor, uint64_t bytes) {
  int64_t needed = float_width(tensor.type);
  for (const int64_t extent : tensor.shape) {
    if (extent < 0 || __builtin_mul_overflow(needed, extent, &needed)) return false;
  }
  return float_width(tensor.type) == 0 || static_cast<uint64_t>(needed) == bytes;
}

StoredTensor parse_tensor(const fs::path& path, const std::string& name,
                          const nlohmann::json& field, std::string_view data) {
  for (const char* list : {"shape", "data_offsets"}) {
    if (std::ranges::all_of(field.at(list), &nlohmann::json::is_number_unsigned)) continue;
    refuse_damaged(path, fmt::format("the {} of tensor {} must be whole numbers", list, name));
  }
  StoredTensor tensor{.type = field.at("dtype").get<std::string>(),
                      .shape = field.at("shape").get<std::vector<int64_t>>()};
  const auto [begin, end] = field.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (end > data.size()) {
    refuse_damaged(path, fmt::format("the file is truncated: tensor {} ends at byte {} of the "
                                     "data, but there are only {}",
                                     name, end, data.size()));
  }
  if (begin > end || !fits(tensor, end - begin)) {
    refuse_damaged(
        path, fmt::format("tensor {} of shape {} and type {} does not fit bytes {} to {}", name,
                          tensor.shape, tensor.type, begin, end));
  }
  tensor.bytes = data.substr(begin, end - begin);
  return tensor;
}

}  // namespace

std::map<std::string, StoredTensor> read_safetensors_header(const fs::path& path,
                                                            std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError({.place = path.string(),
                      .cause = "this is a Git LFS pointer, not the weights",
                      .fix = "run `git lfs pull` in its repository"});
  }
  uint64_t size = 0;
  if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
  if (size > kLargestHeader) refuse_damaged(path, "this is not a safetensors file");
  if (sizeof size + size > bytes.size()) {
    refuse_damaged(path,
                   fmt::format("the file is truncated: it ends inside its header, after {} bytes",
                               bytes.size()));
  }
  std::map<std::string, StoredTensor> tensors;
  try {
    const auto header = nlohmann::json::parse(bytes.substr(sizeof size, size));
    if (!header.is_object()) refuse_damaged(path, "the header is not a JSON object");
    for (const auto& [name, field] : header.items()) {
      if (name == "__metadata__") continue;
      tensors[name] = parse_tensor(path, name, field, bytes.substr(sizeof size + size));
    }
  } catch (const nlohmann::json::exception& error) {
    refuse_damaged(path, fmt::format("the header is damaged: {:.200}", error.what()));
  }
  return tensors;
}

int64_t float_width(std::string_view type) {
  if (type == "F16" || type == "BF16") return 2;
  if (type == "F32") return 4;
  return type == "F64" ? 8 : 0;
}

void refuse_damaged(const fs::path& path, std::string cause) {
  throw InputError({.place = path.string(),
                    .cause = std::move(cause),
                    .fix = "copy or download the file again"});
}

}  // namespace ingot::params
