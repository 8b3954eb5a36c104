#pragma once

#include <span>

#include "ops/collectives.h"
#include "params/selection.h"

namespace ingot::model {

/// A tensor group in one pass. Between branches each member has a run of the N tokens, with all
/// their channels. Inside a branch it has all tokens, and some heads or channels.
class Team {
 public:
  /// Some of the N tokens: a run from each member, so that all send equally much.
  using Runs = std::span<const params::Range>;
  /// Work in which no token depends on another. `tokens` is empty where x has them all.
  using Work = std::function<ops::Tensors(const at::Tensor& x, Runs tokens)>;
  /// The same with one result, a term of a sum, for which it does not matter which the tokens are.
  using Term = std::function<at::Tensor(const at::Tensor& x)>;

  /// `chunks` is the most into which the tokens are cut for such work.
  Team(parallel::Group& group, int64_t tokens, int64_t chunks = 1);

  parallel::Group& group() const { return *group_; }
  /// This member's tokens, which may be none.
  params::Range run() const {
    return {cuts_[group_->rank()], cuts_[group_->rank() + 1] - cuts_[group_->rank()]};
  }

  at::Tensor own(const at::Tensor& all) const { return all.narrow(0, run().first, run().size); }
  /// Into a branch.
  at::Tensor gather(const at::Tensor& own) const;
  /// Out of it: each member has a term of the sum.
  at::Tensor scatter(const at::Tensor& term) const;

  /// work(gather(own)), scatter(term(all)) and scatter(term(gather(own))). They go a chunk at a
  /// time, so that in both directions one chunk travels while another is worked on.
  ops::Tensors gather_into(const at::Tensor& own, const Work& work) const;
  at::Tensor scatter_from(const at::Tensor& all, const Term& term) const;
  at::Tensor gather_and_scatter(const at::Tensor& own, const Term& term) const;

 private:
  struct Chunk {
    std::vector<params::Range> runs;
    parallel::Cuts cuts{0};  // among the members
  };

  /// From the rows of each chunk to those of the N tokens in their order.
  at::Tensor interleave(const ops::Tensors& chunks) const;
  std::vector<ops::Transit> start_gathers(const at::Tensor& own) const;
  at::Tensor scatter_each(const std::function<at::Tensor(size_t chunk)>& term) const;

  parallel::Group* group_;
  parallel::Cuts cuts_;
  std::vector<Chunk> chunks_;
};

}  // namespace ingot::model
