#pragma once

#include <map>
#include <vector>

#include "params/parameter.h"

namespace ingot::optim {

/// Brings the pieces of a tensor together on one rank, the root, and takes as many values back to
/// all that keep a piece. All ranks make the same calls, and run the parcels through one exchange.
class Assembly {
 public:
  struct Parcels {
    std::vector<parallel::Parcel> sends;
    std::vector<parallel::Parcel> receives;
  };

  /// `rank` is this one.
  Assembly(const params::Parameter& parameter, int64_t root, int64_t rank)
      : parameter_(&parameter), root_(root), rank_(rank) {}

  /// Of the gradient times `scale`, in fp32. `whole` is flat, and undefined but on the root.
  void start_gather(double scale, const at::Tensor& whole, Parcels& parcels);
  /// Once the parcels are there.
  void finish_gather(const at::Tensor& whole);

  /// Returns where this rank's piece of `whole` will be.
  at::Tensor start_scatter(const at::Tensor& whole, Parcels& parcels) const;

 private:
  const params::Parameter* parameter_;
  int64_t root_;
  int64_t rank_;
  std::map<int64_t, std::pair<params::Selection, at::Tensor>> parts_;  // on their way to the root
};

}  // namespace ingot::optim
