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
  const int64_t count = group.size() == 1 ? 1 : std::min(chunks, tokens / group.size());
  chunks_.resize(std::max<int64_t>(count, 1));
  for (int64_t member = 0; member < group.size(); ++member) {
    const auto ends = parallel::fair_cuts(cuts_[member + 1] - cuts_[member], std::ssize(chunks_));
    for (size_t index = 0; index < chunks_.size(); ++index) {
      Chunk& chunk = chunks_[index];
      chunk.runs.push_back({cuts_[member] + ends[index], ends[index + 1] - ends[index]});
      chunk.cuts.push_back(chunk.cuts.back() + chunk.runs.back().size);
    }
  }
}

at::Tensor Team::interleave(const ops::Tensors& chunks) const {
  if (chunks.size() == 1) return chunks.front();
  ops::Tensors runs(chunks.size() * group_->size());
  for (size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    std::vector<int64_t> sizes;
    for (const params::Range& run : chunks_[chunk].runs) sizes.push_back(run.size);
    const auto by_member = chunks[chunk].split_with_sizes(sizes);
    for (size_t member = 0; member < sizes.size(); ++member)
      runs[member * chunks.size() + chunk] = by_member[member];
  }
  return at::cat(runs);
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
  for (const Chunk& chunk : chunks_) sizes.push_back(chunk.runs[group_->rank()].size);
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
    const Runs tokens = chunks_.size() == 1 ? Runs() : Runs(chunks_[chunk].runs);
    const auto results = work(std::move(gathers[chunk]).arrived(), tokens);
    parts.resize(results.size());
    for (size_t index = 0; index < results.size(); ++index) parts[index].push_back(results[index]);
  }
  ops::Tensors wholes;
  for (const ops::Tensors& of_result : parts) wholes.push_back(interleave(of_result));
  return wholes;
}

at::Tensor Team::scatter_from(const at::Tensor& all, const Term& term) const {
  if (chunks_.size() == 1) return scatter(term(all));
  std::vector<int64_t> sizes;
  for (int64_t member = 0; member < group_->size(); ++member) {
    for (const Chunk& chunk : chunks_) sizes.push_back(chunk.runs[member].size);
  }
  const auto runs = all.split_with_sizes(sizes);
  return scatter_each([&](size_t chunk) {
    ops::Tensors by_member;
    for (size_t run = chunk; run < runs.size(); run += chunks_.size())
      by_member.push_back(runs[run]);
    return term(at::cat(by_member));
  });
}

at::Tensor Team::gather_and_scatter(const at::Tensor& own, const Term& term) const {
  auto gathers = start_gathers(own);
  return scatter_each([&](size_t chunk) { return term(std::move(gathers[chunk]).arrived()); });
}

}  // namespace ingot::model
