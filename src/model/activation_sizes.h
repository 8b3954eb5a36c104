#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "ops/linear.h"

namespace ingot::model {

/// Sums mean |x| of a step's outputs, for muP's coordinate check. Each projection weighs the same.
class ActivationSizes {
 public:
  enum Kind { kEmbed, kAttention, kMlp, kLogits };
  static constexpr std::array<std::string_view, 4> kNames{"embed", "attention", "mlp", "logits"};

  /// x [N, width] is that `share` of a projection's outputs.
  void add(Kind kind, const at::Tensor& x, double share = 1);
  /// What `projection` makes of `x`, in its first parts, of these widths. Fused ops do not show
  /// that, so it is computed again.
  void add_projected(Kind kind, const at::Tensor& x, const ops::Projection& projection,
                     const std::vector<int64_t>& widths, double share);

  /// For each kind, the sum of the rows' means and the number of rows. Waits for the device.
  std::vector<double> totals() const;

 private:
  std::array<at::Tensor, kNames.size()> sums_;
  std::array<double, kNames.size()> rows_{};
};

}  // namespace ingot::model
