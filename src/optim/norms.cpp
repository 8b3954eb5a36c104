#include "optim/norms.h"

#include <ATen/ops/stack.h>

namespace ingot::optim {

std::vector<double> squared_norms(const ops::Tensors& parts, const parallel::Groups& groups,
                                  const ops::OpSet& ops) {
  ops::Tensors sums;
  for (const auto& part : parts) {
    const bool counts = groups.in_first_replica() && part.numel() > 0;
    sums.push_back(counts ? ops.sum_squares(part) : part.new_zeros({}, at::kDouble));
  }
  return summed_over_shards(at::stack(sums), groups);
}

std::vector<double> summed_over_shards(const at::Tensor& values, const parallel::Groups& groups) {
  const auto flat = values.cpu().view(-1);
  if (!groups.in_first_replica()) flat.zero_();
  groups.all->all_reduce(flat, parallel::Reduction::kSum).wait();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

}  // namespace ingot::optim
