#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/weight_files.h"
#include "params/unit.h"

namespace ingot::model {

/// The weights of a run, wherever they lie.
struct StoredWeights {
  /// Of each it takes the name, the shape and the `export_scale`.
  std::vector<params::ParameterSpec> tensors;
  /// Some elements of one. Undefined on a rank that only helps to collect them.
  std::function<at::Tensor(const params::ParameterSpec&, params::Range)> read;
  double lora_scale = 0;

  /// Null if there is none.
  const params::ParameterSpec* find(const std::string& name) const;
  /// Visits the pieces of a tensor, which are small beside any model, with any adapter added.
  void merged_pieces(const params::ParameterSpec& tensor,
                     const std::function<void(const at::Tensor&)>& visit) const;
};

/// Adds the weights to a folder from `write_model_files`, a piece at a time. Equal tensors give
/// equal bytes.
class WeightWriter {
 public:
  /// It leaves out the adapters among `tensors`.
  WeightWriter(const fs::path& folder, const std::vector<params::ParameterSpec>& tensors,
               at::ScalarType type, int64_t shard_bytes);

  /// The next elements, which are of `tensor`.
  void append(const params::ParameterSpec& tensor, const at::Tensor& values);
  void finish();

 private:
  at::ScalarType type_of(const params::ParameterSpec& tensor) const;

  at::ScalarType type_;
  bool gains_are_offsets_;
  at::Tensor rotations_;  // a sandwich model's `freqs_cis`
  std::optional<ShardWriter> files_;
};

}  // namespace ingot::model
