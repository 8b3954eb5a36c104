#include "optim/norms.h"

#include <ATen/ops/stack.h>

namespace ingot::optim {

at::Tensor squares_of(const ops::Tensors& parts, const ops::OpSet& ops) {
  ops::Tensors sums;
  for (const auto& part : parts) {
    sums.push_back(part.numel() > 0 ? ops.sum_squares(part) : part.new_zeros({}, at::kDouble));
  }
  return at::stack(sums);
}

std::vector<double> squared_norms(const ops::Tensors& parts, parallel::Group& ranks,
                                  const ops::OpSet& ops) {
  return summed_over(squares_of(parts, ops), ranks);
}

std::vector<double> summed_over(const at::Tensor& values, parallel::Group& ranks) {
  const auto flat = values.cpu().view(-1);
  ranks.all_reduce(flat, parallel::Reduction::kSum).wait();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

}  // namespace ingot::optim
