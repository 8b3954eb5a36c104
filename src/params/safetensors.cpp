#include "params/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kPieceElements = int64_t{1} << 20;
constexpr uint64_t kLargestHeader = 100'000'000;  // the format's own limit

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

[[noreturn]] void damaged(const fs::path& path, std::string cause) {
  throw InputError({.place = path.string(),
                    .cause = std::move(cause),
                    .fix = "copy or download the file again"});
}

SafetensorsFile::Entry parse_entry(const fs::path& path, const std::string& name,
                                   const nlohmann::json& field, std::string_view data) {
  SafetensorsFile::Entry entry{.type = field.at("dtype").get<std::string>(),
                               .shape = field.at("shape").get<std::vector<int64_t>>()};
  const auto [begin, end] = field.at("data_offsets").get<std::array<uint64_t, 2>>();
  if (end > data.size()) {
    damaged(path, fmt::format("the file is truncated: tensor {} ends at byte {} of the data, "
                              "but there are only {}",
                              name, end, data.size()));
  }
  const auto* type = float_type(entry.type);
  double bytes = type == nullptr ? 0 : static_cast<double>(c10::elementSize(type->type));
  for (const int64_t extent : entry.shape) bytes *= static_cast<double>(extent);
  if (begin > end || (type != nullptr && bytes != static_cast<double>(end - begin))) {
    damaged(path, fmt::format("tensor {} of shape {} and type {} does not fit bytes {} to {}", name,
                              entry.shape, entry.type, begin, end));
  }
  entry.bytes = data.substr(begin, end - begin);
  return entry;
}

}  // namespace

SafetensorsFile::SafetensorsFile(fs::path path) : path_(std::move(path)), file_(path_) {
  const std::string_view bytes = file_.bytes();
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError({.place = path_.string(),
                      .cause = "this is a Git LFS pointer, not the weights",
                      .fix = "run `git lfs pull` in its repository"});
  }
  uint64_t header_size = 0;
  if (bytes.size() >= sizeof header_size)
    std::memcpy(&header_size, bytes.data(), sizeof header_size);
  if (header_size > kLargestHeader) damaged(path_, "this is not a safetensors file");
  if (sizeof header_size + header_size > bytes.size()) {
    damaged(path_, fmt::format("the file is truncated: it ends inside its header, after {} bytes",
                               bytes.size()));
  }
  try {
    const auto header = nlohmann::json::parse(bytes.substr(sizeof header_size, header_size));
    if (!header.is_object()) damaged(path_, "the header is not a JSON object");
    for (const auto& [name, field] : header.items()) {
      if (name == "__metadata__") continue;
      entries_[name] =
          parse_entry(path_, name, field, bytes.substr(sizeof header_size + header_size));
    }
  } catch (const nlohmann::json::exception& error) {
    damaged(path_, fmt::format("the header is damaged: {:.200}", error.what()));
  }
}

void SafetensorsFile::require(const std::string& name, at::IntArrayRef shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) damaged(path_, fmt::format("tensor {} is missing", name));
  const Entry& entry = found->second;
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

void SafetensorsFile::read(const std::string& name, const at::Tensor& to) const {
  require(name, to.sizes());
  const Entry& entry = entries_.at(name);
  const at::ScalarType type = float_type(entry.type)->type;
  auto rest = entry.bytes;
  for (const auto& piece : to.view(-1).split(kPieceElements)) {
    const auto bytes = rest.substr(0, piece.numel() * c10::elementSize(type));
    piece.copy_(tensors::from_bytes(bytes.data(), piece.sizes(), type, at::kCPU));
    file_.release(bytes);
    rest.remove_prefix(bytes.size());
  }
}

void write_safetensors(const fs::path& path, const NamedTensors& tensors, at::ScalarType type) {
  Json header{{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t end = offset + tensor.numel() * c10::elementSize(type);
    header[name] = {{"dtype", std::ranges::find(kFloatTypes, type, &FloatType::type)->name},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  const uint64_t size = round_up(std::ssize(text), 8);
  text.resize(size, ' ');

  OutputFile file(path);
  file.write({reinterpret_cast<const char*>(&size), sizeof size});
  file.write(text);
  for (const auto& [name, tensor] : tensors) {
    for (const auto& piece : tensor.view(-1).split(kPieceElements)) {
      const auto host = piece.to(at::kCPU, type);
      file.write({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
    }
  }
}

}  // namespace ingot::params
