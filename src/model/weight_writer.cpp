#include "model/weight_writer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "model/config_fields.h"
#include "model/folder_files.h"
#include "model/lora.h"
#include "model/tensor_names.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

/// fp16 ends at 65504, far below the others.
void require_range(const std::string& name, const at::Tensor& weight, at::ScalarType type) {
  if (type != at::kHalf || weight.to(at::kHalf).isfinite().all().item<bool>()) return;
  throw InputError({.key = "checkpoint.export_dtype",
                    .cause = fmt::format("{} has values too large for fp16", name),
                    .fix = "run again with bf16 or fp32; the checkpoint is saved"});
}

at::Tensor rotation_table(const Shape& shape) {
  const Rope& rope = shape.ropes.front();
  const auto angles = tensors::indices(shape.context, at::kCPU).to(at::kFloat).view({1, -1, 1, 1}) *
                      tensors::from_values<float>(rope.frequencies, at::kCPU);
  return at::stack({angles.cos(), angles.sin()}, -1) * rope.amplitude;
}

}  // namespace

const params::ParameterSpec* StoredWeights::find(const std::string& name) const {
  const auto found = std::ranges::find(tensors, name, &params::ParameterSpec::name);
  return found == tensors.end() ? nullptr : &*found;
}

void StoredWeights::merged_pieces(const params::ParameterSpec& tensor,
                                  const std::function<void(const at::Tensor&)>& visit) const {
  constexpr int64_t kPiece = int64_t{1} << 20;
  const auto whole = [&](const std::string& name) {
    const params::ParameterSpec* spec =
        lora_scale != 0 && tensor.shape.size() == 2 ? find(name) : nullptr;
    const auto values = spec == nullptr ? at::Tensor() : read(*spec, {0, spec->size()});
    return values.defined() ? values.view(spec->shape).to(at::kCPU, at::kFloat) : values;
  };
  const auto [name_of_a, name_of_b] = adapter_names(module_of(tensor.name));
  const auto a = whole(name_of_a);
  const auto b = whole(name_of_b);
  const int64_t width = tensor.shape.back();
  const int64_t piece = std::max<int64_t>(kPiece / width, 1) * width;
  for (int64_t first = 0; first < tensor.size(); first += piece) {
    const int64_t size = std::min(piece, tensor.size() - first);
    auto values = read(tensor, {first, size});
    if (a.defined()) {
      const bool transposed = is_stored_transposed(tensor.name);
      const auto rows = (transposed ? a.t() : b).narrow(0, first / width, size / width);
      values =
          values.to(at::kCPU, at::kFloat).add(rows.mm(transposed ? b.t() : a).view(-1), lora_scale);
    }
    visit(values);
  }
}

WeightWriter::WeightWriter(const fs::path& folder,
                           const std::vector<params::ParameterSpec>& tensors, at::ScalarType type,
                           int64_t shard_bytes)
    : type_(type) {
  Json fields = read_json_object(folder / kConfigFile);
  fields["dtype"] = fields["torch_dtype"] = type_name(type);
  OutputFile(folder / kConfigFile).write(json_page(fields));
  const Shape shape = read_config_fields(fields, (folder / kConfigFile).string()).settle();
  gains_are_offsets_ = shape.norm.gain_is_offset;
  params::NamedTensors shapes;
  for (const auto& spec : tensors) {
    if (!is_adapter(spec.name))
      shapes.emplace_back(spec.name, tensors::empty(spec.shape, type_of(spec), at::kMeta));
  }
  if (shape.norm.position == NormPosition::kSandwich) {
    rotations_ = rotation_table(shape);
    shapes.emplace_back("freqs_cis", rotations_);
  }
  files_.emplace(folder, shapes, shard_bytes);
}

at::ScalarType WeightWriter::type_of(const params::ParameterSpec& tensor) const {
  // Its small differences decide which experts a token gets.
  return tensor.name.ends_with(kRouterBias) ? at::kFloat : type_;
}

void WeightWriter::append(const params::ParameterSpec& tensor, const at::Tensor& values) {
  auto folded = values;
  if (tensor.export_scale != 1) {
    const double offset = gains_are_offsets_ && tensor.shape.size() == 1 ? 1 : 0;
    folded = (values.to(at::kFloat) + offset) * tensor.export_scale - offset;
  }
  require_range(tensor.name, folded, type_of(tensor));
  files_.value().append(folded.to(at::kCPU, type_of(tensor)));
}

void WeightWriter::finish() {
  if (rotations_.defined()) files_.value().append(rotations_);
  files_.value().finish();
}

}  // namespace ingot::model
