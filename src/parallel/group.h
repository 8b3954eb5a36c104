#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "parallel/mesh.h"

namespace ingot::parallel {

/// A collective that is under way. Its tensors must rest, and keep their memory, until `wait`.
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  explicit Pending(std::function<void()> wait) : wait_(std::move(wait)) {}

  /// Later calls do nothing.
  void wait() {
    if (wait_) std::exchange(wait_, nullptr)();
  }

 private:
  std::function<void()> wait_;
};

/// A contiguous tensor on its way to or from another member.
struct Parcel {
  int64_t member;
  at::Tensor tensor;
};

/// Some ranks, and the collectives among them. This class is the group of one; an engine overrides
/// it.
///
/// Collectives work in place on flat tensors of any device, and run in the order of the calls,
/// which must be the same on all members. Sums are taken in fp32 or better, in a fixed order, and
/// all members get the same bits.
class Group {
 public:
  virtual ~Group() = default;

  /// This rank's index among the members.
  virtual int64_t rank() const { return 0; }
  virtual int64_t size() const { return 1; }

  /// Each member's piece of `whole` reaches all the others.
  virtual Pending all_gather(const at::Tensor& /*whole*/, const Cuts& /*cuts*/) { return {}; }
  /// Each member's piece of `whole` becomes that piece's sum. The rest is left undefined.
  virtual Pending reduce_scatter(const at::Tensor& /*whole*/, const Cuts& /*cuts*/) { return {}; }
  virtual Pending all_reduce(const at::Tensor& /*flat*/, Reduction /*reduction*/) { return {}; }
  /// Two members list the parcels between them in the same order. Others need not take part.
  virtual Pending exchange(const std::vector<Parcel>& /*sends*/,
                           const std::vector<Parcel>& /*receives*/) {
    return {};
  }
};

/// The ranks that have the same tensors as this one, or the same parts of them.
struct Peers {
  std::shared_ptr<Group> shard = std::make_shared<Group>();  // those of its replica
  std::shared_ptr<Group> replicate = shard;                  // those that keep the same piece
};

/// This rank's groups in a mesh. By default it is alone.
struct Groups {
  Mesh mesh;
  std::shared_ptr<Group> all = std::make_shared<Group>();
  std::shared_ptr<Group> data = all;    // one rank for each share of the rows
  std::shared_ptr<Group> tensor = all;  // those that read the same rows
  std::shared_ptr<Group> expert = all;  // those that together have each expert
  Peers dense;
  Peers of_experts;
};

}  // namespace ingot::parallel
