#include "model/pass.h"

#include "params/tensors.h"

namespace ingot::model {

ops::Dropout Pass::dropout(double rate, std::string_view site) const {
  if (rate == 0 || row_noise.empty()) return {};
  std::vector<int64_t> seeds;
  seeds.reserve(row_noise.size());
  for (const Random& row : row_noise) {
    seeds.push_back(static_cast<int64_t>(row.fork(site).bits(visit) >> 32));
  }
  return {rate, tensors::from_values<int64_t>(seeds, tokens->device())};
}

at::Tensor Pass::drop(const at::Tensor& x, double rate, std::string_view site) const {
  const auto which = dropout(rate, site);
  return which.is_on() ? ops->dropout(x, which) : x;
}

at::Tensor Pass::normed(const at::Tensor& x, const ops::Norm& norm) const {
  return ops->add_norm(x.to(at::kFloat), {}, norm).normed;
}

}  // namespace ingot::model
