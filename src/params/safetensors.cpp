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

struct FloatType {
  std::string_view name;
  at::ScalarType type;
};

constexpr std::array<FloatType, 4> kFloatTypes{
    {{"F32", at::kFloat}, {"BF16", at::kBFloat16}, {"F16", at::kHalf}, {"F64", at::kDouble}}};

const FloatType* float_type(std::string_view name) {
  const auto* found = std::ranges::find(kFloatTypes, name, &FloatType::name);
  return found == kFloatTypes.end() ? nullptr : found;
}

}  // namespace

SafetensorsFile::SafetensorsFile(fs::path path)
    : path_(std::move(path)),
      file_(path_),
      entries_(read_safetensors_header(path_, file_.bytes())) {}

void SafetensorsFile::require(const std::string& name, at::IntArrayRef shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse_damaged(path_, fmt::format("tensor {} is missing", name));
  const StoredTensor& entry = found->second;
  if (float_type(entry.type) == nullptr) {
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
  const at::ScalarType type = float_type(entry.type)->type;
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
    const at::ScalarType type = tensor.scalar_type();
    const size_t end = offset + tensor.numel() * c10::elementSize(type);
    header[name] = {{"dtype", std::ranges::find(kFloatTypes, type, &FloatType::type)->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  const uint64_t size = round_up(std::ssize(text), 8);
  text.resize(size, ' ');
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

}  // namespace ingot::params
