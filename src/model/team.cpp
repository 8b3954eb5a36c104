#include "model/team.h"

#include <ATen/ops/cat.h>

#include <algorithm>

namespace ingot::model {
namespace {

ops::Tensors split_tokens(const at::Tensor& x, const std::vector<int64_t>& sizes) {
  return sizes.size() == 1 ? ops::Tensors{x} : x.split_with_sizes(sizes);
}

at::Tensor join_tokens(const ops::Tensors& parts) {
  return parts.size() == 1 ? parts.front() : at::cat(parts);
}

}  // namespace

Team::Team(parallel::Group& group, int64_t tokens, int64_t chunks)
    : group_(&group), cuts_(parallel::fair_cuts(tokens, group.size())) {
  const int64_t count = group.size() == 1 ? 1 : std::max<int64_t>(std::min(chunks, tokens), 1);
  const parallel::Cuts ends = parallel::fair_cuts(tokens, count);
  for (int64_t chunk = 0; chunk < count; ++chunk) {
    const int64_t size = ends[chunk + 1] - ends[chunk];
    chunks_.push_back({{ends[chunk], size}, parallel::cuts_within(cuts_, ends[chunk], size)});
  }
}

at::Tensor Team::gather(const at::Tensor& own) const {
  return ops::Transit::gather(own, *group_, cuts_).arrived();
}

at::Tensor Team::scatter(const at::Tensor& term) const {
  return ops::Transit::scatter_sum(term, *group_, cuts_).arrived();
}

std::vector<ops::Transit> Team::start_gathers(const at::Tensor& own) const {
  std::vector<int64_t> sizes;
  sizes.reserve(chunks_.size());
  for (const Chunk& chunk : chunks_)
    sizes.push_back(chunk.cuts[group_->rank() + 1] - chunk.cuts[group_->rank()]);
  std::vector<ops::Transit> gathers;
  for (const at::Tensor& part : split_tokens(own, sizes))
    gathers.push_back(ops::Transit::gather(part, *group_, chunks_[gathers.size()].cuts));
  return gathers;
}

at::Tensor Team::scatter_each(const std::function<at::Tensor(size_t)>& term) const {
  std::vector<ops::Transit> scatters;
  scatters.reserve(chunks_.size());
  for (size_t chunk = 0; chunk < chunks_.size(); ++chunk)
    scatters.push_back(ops::Transit::scatter_sum(term(chunk), *group_, chunks_[chunk].cuts));
  ops::Tensors sums;
  for (ops::Transit& scatter : scatters) sums.push_back(std::move(scatter).arrived());
  return join_tokens(sums);
}

ops::Tensors Team::gather_into(const at::Tensor& own, const Work& work) const {
  auto gathers = start_gathers(own);
  std::vector<ops::Tensors> parts;  // of each result
  for (size_t chunk = 0; chunk < chunks_.size(); ++chunk) {
    const auto results = work(std::move(gathers[chunk]).arrived(), chunks_[chunk].tokens);
    parts.resize(results.size());
    for (size_t index = 0; index < results.size(); ++index) parts[index].push_back(results[index]);
  }
  ops::Tensors wholes;
  for (const ops::Tensors& of_result : parts) wholes.push_back(join_tokens(of_result));
  return wholes;
}

at::Tensor Team::scatter_from(const at::Tensor& all, const Work& work) const {
  std::vector<int64_t> sizes;
  sizes.reserve(chunks_.size());
  for (const Chunk& chunk : chunks_) sizes.push_back(chunk.tokens.size);
  const auto parts = split_tokens(all, sizes);
  return scatter_each(
      [&](size_t chunk) { return work(parts[chunk], chunks_[chunk].tokens).at(0); });
}

at::Tensor Team::gather_and_scatter(const at::Tensor& own, const Work& work) const {
  auto gathers = start_gathers(own);
  return scatter_each([&](size_t chunk) {
    return work(std::move(gathers[chunk]).arrived(), chunks_[chunk].tokens).at(0);
  });
}

}  // namespace ingot::model
