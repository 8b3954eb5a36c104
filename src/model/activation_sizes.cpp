#include "model/activation_sizes.h"

#include <ATen/TensorOperators.h>

namespace ingot::model {

void ActivationSizes::add(Kind kind, const at::Tensor& x, double share) {
  const auto sum = x.detach().abs().mean(1, /*keepdim=*/false, at::kFloat).sum(at::kDouble) * share;
  sums_.at(kind) = sums_.at(kind).defined() ? sums_.at(kind) + sum : sum;
  rows_.at(kind) += share * static_cast<double>(x.size(0));
}

void ActivationSizes::add_projected(Kind kind, const at::Tensor& x,
                                    const ops::Projection& projection,
                                    const std::vector<int64_t>& widths, double share) {
  constexpr int64_t kRowsAtOnce = 256;
  ops::Projection plain = projection;
  for (ops::LowRank& adapter : plain.adapters) adapter.dropout = {};
  for (const auto& rows : ops::raw(x).split(kRowsAtOnce)) {
    const auto projected = plain.apply(rows);
    int64_t end = 0;
    for (const int64_t width : widths)
      add(kind, projected.narrow(1, (end += width) - width, width), share);
  }
}

std::vector<double> ActivationSizes::totals() const {
  std::vector<double> totals;
  for (size_t kind = 0; kind < kNames.size(); ++kind) {
    totals.push_back(sums_.at(kind).defined() ? sums_.at(kind).item<double>() : 0);
    totals.push_back(rows_.at(kind));
  }
  return totals;
}

}  // namespace ingot::model
