#include "model/pass.h"

#include <ATen/ops/cat.h>

#include "params/tensors.h"

namespace ingot::model {

Pass Pass::on(Team::Runs some) const {
  Pass pass = *this;
  pass.chunk = some;
  return pass;
}

at::Tensor Pass::at_hand(const at::Tensor& all) const {
  if (chunk.empty()) return all;
  ops::Tensors runs;
  for (const params::Range& run : chunk) runs.push_back(all.narrow(0, run.first, run.size));
  return at::cat(runs);
}

ops::Dropout Pass::dropout(double rate, std::string_view site, int64_t first_column) const {
  if (rate == 0 || row_noise.empty()) return {};
  std::vector<int64_t> seeds;
  seeds.reserve(row_noise.size());
  for (const Random& row : row_noise) {
    seeds.push_back(static_cast<int64_t>(row.fork(site).bits(visit) >> 32));
  }
  return {.rate = rate,
          .seeds = tensors::from_values<int64_t>(seeds, tokens->device()),
          .first_column = first_column};
}

ops::Dropout Pass::stream_dropout(double rate, std::string_view site) const {
  ops::Dropout which = dropout(rate, site);
  if (!which.is_on()) return which;
  which.length = tokens->count() / std::ssize(row_noise);
  which.first_token = team->run().first;
  return which;
}

at::Tensor Pass::drop(const at::Tensor& x, double rate, std::string_view site) const {
  const auto which = stream_dropout(rate, site);
  return which.is_on() ? ops->dropout(x, which) : x;
}

at::Tensor Pass::normed(const at::Tensor& x, const ops::Norm& norm) const {
  return ops->add_norm(x.to(at::kFloat), {}, norm).normed;
}

}  // namespace ingot::model
