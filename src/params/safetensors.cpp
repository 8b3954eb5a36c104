#include "params/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

constexpr int64_t kPieceElements = int64_t{1} << 20;

struct StoredType {
  std::string_view name;
  at::ScalarType type;
};

/// Beside weights, old files hold masks and counters.
constexpr std::array<StoredType, 10> kStoredTypes{{{"F32", at::kFloat},
                                                   {"BF16", at::kBFloat16},
                                                   {"F16", at::kHalf},
                                                   {"F64", at::kDouble},
                                                   {"BOOL", at::kBool},
                                                   {"U8", at::kByte},
                                                   {"I8", at::kChar},
                                                   {"I16", at::kShort},
                                                   {"I32", at::kInt},
                                                   {"I64", at::kLong}}};

}  // namespace

std::optional<at::ScalarType> stored_type(std::string_view name) {
  const auto* found = std::ranges::find(kStoredTypes, name, &StoredType::name);
  return found == kStoredTypes.end() ? std::nullopt : std::optional(found->type);
}

SafetensorsFile::SafetensorsFile(fs::path path)
    : path_(std::move(path)),
      file_(path_),
      entries_(read_safetensors_header(path_, file_.bytes())) {}

void SafetensorsFile::require(const std::string& name, at::IntArrayRef shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse_damaged(path_, fmt::format("tensor {} is missing", name));
  const StoredTensor& entry = found->second;
  if (!c10::isFloatingType(stored_type(entry.type).value_or(at::kByte))) {
    throw InputError({.place = path_.string(),
                      .cause = fmt::format("tensor {} has type {}", name, entry.type),
                      .fix = "use weights that are not quantised: F32, BF16 or F16"});
  }
  if (shape != at::IntArrayRef(entry.shape)) {
    throw InputError({
        .place = path_.string(),
        .cause = fmt::format("tensor {} has shape {}, but the model needs {}", name, entry.shape,
                             shape.vec()),
        .fix = "make config.json and the model.* keys agree with the weights; model.config takes "
               "a shape without its weights",
    });
  }
}

void SafetensorsFile::read(const std::string& name, int64_t first, const at::Tensor& to) const {
  const StoredTensor& entry = entries_.at(name);
  require(name, entry.shape);
  if (to.numel() == 0) return;
  const at::ScalarType type = stored_type(entry.type).value();
  auto rest = entry.bytes.substr(first * c10::elementSize(type));
  TORCH_CHECK(to.numel() * c10::elementSize(type) <= rest.size(), "reading past the end of ", name);
  for (const auto& piece : to.view(-1).split(kPieceElements)) {
    const auto bytes = rest.substr(0, piece.numel() * c10::elementSize(type));
    piece.copy_(tensors::from_bytes(bytes.data(), piece.sizes(), type, at::kCPU));
    file_.release(bytes);
    rest.remove_prefix(bytes.size());
  }
}

std::string safetensors_header(const NamedTensors& tensors) {
  // Unlike Json, it finds a name without a search through all.
  nlohmann::json header{{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const auto* type = std::ranges::find(kStoredTypes, tensor.scalar_type(), &StoredType::type);
    TORCH_CHECK(type != kStoredTypes.end(), name, " has a type that cannot be stored");
    const size_t end = offset + tensor.nbytes();
    header[name] = {
        {"dtype", type->name}, {"shape", tensor.sizes().vec()}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  const uint64_t size = round_up(std::ssize(text), 8);
  text.resize(size, ' ');
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

}  // namespace ingot::params
