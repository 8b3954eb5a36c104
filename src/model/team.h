#pragma once

#include "ops/collectives.h"
#include "params/selection.h"

namespace ingot::model {

/// A tensor group in one pass. Between branches each member has a run of the N tokens, with all
/// their channels. Inside a branch it has all tokens, and some heads or channels.
class Team {
 public:
  Team(parallel::Group& group, int64_t tokens)
      : group_(&group), cuts_(parallel::fair_cuts(tokens, group.size())) {}

  parallel::Group& group() const { return *group_; }
  /// This member's tokens, which may be none.
  params::Range run() const {
    return {cuts_[group_->rank()], cuts_[group_->rank() + 1] - cuts_[group_->rank()]};
  }

  at::Tensor own(const at::Tensor& all) const { return all.narrow(0, run().first, run().size); }
  /// Into a branch.
  at::Tensor gather(const at::Tensor& own) const { return ops::gather_rows(own, *group_, cuts_); }
  /// Out of it: each member has a term of the sum.
  at::Tensor scatter(const at::Tensor& term) const {
    return ops::scatter_sum(term, *group_, cuts_);
  }

 private:
  parallel::Group* group_;
  parallel::Cuts cuts_;
};

}  // namespace ingot::model
