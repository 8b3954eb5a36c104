#include "model/weight_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "model/folder_files.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

[[noreturn]] void refuse_folder_without_weights(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const auto suffix = entry.path().extension();
    const bool pickled = entry.path().filename().string().starts_with("pytorch_model") ||
                         suffix == ".pt" || suffix == ".pth" || suffix == ".ckpt";
    if (!pickled) continue;
    throw InputError({
        .place = (folder / kWeightsFile).string(),
        .cause = fmt::format("no such file; {} is of pickled weights, which are not read",
                             entry.path().filename().string()),
        .fix = "load the model with transformers, whose save_pretrained writes safetensors",
    });
  }
  throw InputError({.place = (folder / kWeightsFile).string(),
                    .cause = "no such file",
                    .fix = "name a model whose weights are safetensors, or use model.config for "
                           "fresh weights"});
}

/// Judged by the name alone: the files of Hugging Face's cache are links that lead out of it.
bool stays_in_folder(const fs::path& name) {
  return !name.empty() && name.is_relative() && std::ranges::count(name, fs::path("..")) == 0;
}

std::set<fs::path> weight_file_names(const fs::path& folder) {
  if (fs::exists(folder / kWeightsFile)) return {kWeightsFile};
  const fs::path index = folder / kIndexFile;
  if (!fs::exists(index)) refuse_folder_without_weights(folder);
  const Json map = read_json_object(index).value("weight_map", Json());
  if (!map.is_object() || map.empty()) params::refuse_damaged(index, "it has no weight_map");
  std::set<fs::path> names;
  for (const auto& [tensor, name] : map.items()) {
    if (!name.is_string() || !stays_in_folder(name.get<std::string>())) {
      throw InputError({
          .place = index.string(),
          .cause = fmt::format("it puts {} in {}, which is not a file of this folder", tensor,
                               name.dump()),
          .fix = "keep the shards beside the index, and list them by their names alone",
      });
    }
    names.insert(fs::path(name.get<std::string>()).lexically_normal());
  }
  for (const auto& name : names) {
    if (fs::exists(folder / name)) continue;
    throw InputError({.place = (folder / name).string(),
                      .cause = fmt::format("no such file, though {} lists it", kIndexFile),
                      .fix = fmt::format("copy or download all {} shards", names.size())});
  }
  return names;
}

}  // namespace

WeightFiles::WeightFiles(fs::path folder) : folder_(std::move(folder)) {
  for (const auto& name : weight_file_names(folder_)) {
    const auto file = std::make_shared<params::SafetensorsFile>(folder_ / name);
    for (const auto& tensor : std::views::keys(file->entries())) {
      const auto [earlier, is_new] = files_.emplace(tensor, file);
      if (is_new) continue;
      throw InputError({
          .place = file->path().string(),
          .cause = fmt::format("tensor {} is also in {}", tensor,
                               earlier->second->path().filename().string()),
          .fix = "the shards may be of different saves: copy or download the whole model again",
      });
    }
  }
}

std::vector<std::string> WeightFiles::names() const {
  const auto keys = std::views::keys(files_);
  return {keys.begin(), keys.end()};
}

const params::SafetensorsFile& WeightFiles::file(const std::string& name) const {
  if (const auto found = files_.find(name); found != files_.end()) return *found->second;
  throw InputError({.place = folder_.string(),
                    .cause = fmt::format("the weights have no tensor {}", name),
                    .fix = "make config.json agree with the weights"});
}

const params::StoredTensor& WeightFiles::entry(const std::string& name) const {
  return file(name).entries().at(name);
}

at::Tensor WeightFiles::meta(const std::string& name) const {
  const params::StoredTensor& stored = entry(name);
  const auto type = params::stored_type(stored.type);
  if (!type) {
    throw InputError({.place = file(name).path().string(),
                      .cause = fmt::format("tensor {} has type {}", name, stored.type),
                      .fix = "use weights that are not quantised: F32, BF16 or F16"});
  }
  // Opening the file checked the sizes of floating-point tensors only.
  size_t needed = c10::elementSize(*type);
  bool overflows = false;
  for (const int64_t extent : stored.shape) {
    overflows |= __builtin_mul_overflow(needed, extent, &needed);
  }
  if (overflows || needed != stored.bytes.size()) {
    params::refuse_damaged(file(name).path(),
                           fmt::format("the bytes of tensor {} do not fit its shape", name));
  }
  return tensors::empty(stored.shape, *type, at::kMeta);
}

ShardWriter::ShardWriter(const fs::path& folder, const params::NamedTensors& shapes,
                         int64_t shard_bytes)
    : folder_(folder), shards_(1) {
  for (const auto& [name, tensor] : shapes) {
    const size_t so_far = shards_.back().bytes;
    if (so_far > 0 && std::cmp_greater(so_far + tensor.nbytes(), shard_bytes))
      shards_.emplace_back();
    shards_.back().shapes.emplace_back(name, tensor);
    shards_.back().bytes += tensor.nbytes();
  }
  for (size_t index = 0; index < shards_.size(); ++index) {
    shards_[index].file = shards_.size() == 1 ? kWeightsFile
                                              : fmt::format("model-{:05}-of-{:05}.safetensors",
                                                            index + 1, shards_.size());
  }
  open_next();
}

void ShardWriter::open_next() {
  TORCH_CHECK(opened_ < shards_.size(), "more bytes than the tensors of ", folder_, " hold");
  if (file_) file_->sync();
  const Shard& shard = shards_[opened_++];
  file_.emplace(folder_ / shard.file).write(params::safetensors_header(shard.shapes));
  left_ = shard.bytes;
}

void ShardWriter::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (left_ == 0) open_next();
    const auto part = bytes.substr(0, left_);
    file_->write(part);
    left_ -= part.size();
    bytes.remove_prefix(part.size());
  }
}

void ShardWriter::append(const at::Tensor& values) {
  const auto dense = values.contiguous();
  append(std::string_view(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()));
}

void ShardWriter::copy(const WeightFiles& files, const std::string& name) {
  constexpr int64_t kPiece = int64_t{1} << 20;
  const at::Tensor meta = files.meta(name);
  if (!meta.is_floating_point()) return append(files.entry(name).bytes);
  for (int64_t first = 0; first < meta.numel(); first += kPiece) {
    const auto piece =
        tensors::empty({std::min(kPiece, meta.numel() - first)}, meta.scalar_type(), at::kCPU);
    files.file(name).read(name, first, piece);
    append(piece);
  }
}

void ShardWriter::finish() {
  // A last shard may hold only tensors without elements.
  while (left_ == 0 && opened_ < shards_.size()) open_next();
  TORCH_CHECK(left_ == 0, "fewer bytes than the tensors of ", folder_, " hold");
  file_->sync();
  if (shards_.size() == 1) return;
  std::map<std::string, std::string> map;
  size_t total = 0;
  for (const auto& shard : shards_) {
    for (const auto& name : std::views::keys(shard.shapes)) map[name] = shard.file;
    total += shard.bytes;
  }
  OutputFile index(folder_ / kIndexFile);
  index.write(json_page({{"metadata", {{"total_size", total}}}, {"weight_map", map}}));
  index.sync();
}

}  // namespace ingot::model
