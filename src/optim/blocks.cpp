#include "optim/blocks.h"

namespace ingot::optim {
namespace {

/// A view [blocks along each axis…, length of each axis…].
at::Tensor blocked_view(const Region& region, at::Tensor x) {
  const int64_t count = std::ssize(region.axes);
  // From the last axis, so that the earlier ones keep their numbers.
  for (int64_t axis = count - 1; axis >= 0; --axis) {
    const auto [first, blocks, length] = region.axes[axis];
    x = x.narrow(axis, first, blocks * length).unflatten(axis, {blocks, length});
  }
  Dims order;
  for (const int64_t part : {0, 1}) {
    for (int64_t axis = 0; axis < count; ++axis) order.push_back(2 * axis + part);
  }
  return x.permute(order);
}

/// [blocks, length of `axis`, the rest].
at::Tensor rows_of(const at::Tensor& batch, int64_t axis) {
  return batch.movedim(axis + 1, 1).reshape({batch.size(0), batch.size(axis + 1), -1});
}

}  // namespace

Dims merged_shape(const Dims& shape, int64_t limit) {
  if (limit == 0) return shape;
  Dims merged;
  for (const int64_t length : shape) {
    if (length == 1) continue;
    if (!merged.empty() && merged.back() * length <= limit) {
      merged.back() *= length;
    } else {
      merged.push_back(length);
    }
  }
  return merged.empty() ? Dims{1} : merged;
}

int64_t Region::blocks() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.blocks;
  return count;
}

at::Tensor Region::read(const at::Tensor& whole) const {
  Dims shape{blocks()};
  for (const Axis& axis : axes) shape.push_back(axis.length);
  return blocked_view(*this, whole).reshape(shape);
}

void Region::write(const at::Tensor& batch, const at::Tensor& whole) const {
  const auto view = blocked_view(*this, whole);
  view.copy_(batch.reshape(view.sizes()));
}

std::vector<Region> regions_of(const Dims& shape, int64_t block_size) {
  std::vector<Region> regions{{}};
  for (const int64_t length : shape) {
    const int64_t rest = length % block_size;
    std::vector<Region> longer;
    for (const Region& region : regions) {
      for (const Region::Axis axis : {Region::Axis{0, length / block_size, block_size},
                                      Region::Axis{length - rest, 1, rest}}) {
        if (axis.blocks * axis.length > 0) longer.emplace_back(region).axes.push_back(axis);
      }
    }
    regions = std::move(longer);
  }
  return regions;
}

void add_grams(const at::Tensor& sums, double decay, double share, const at::Tensor& batch,
               int64_t axis) {
  const auto rows = rows_of(batch, axis);
  sums.baddbmm_(rows, rows.mT(), decay, share);
}

at::Tensor apply_along(const at::Tensor& matrices, const at::Tensor& batch, int64_t axis) {
  // From the right, the last axis needs no transposed copy.
  if (axis + 2 == batch.dim()) return rows_of(batch, axis).mT().bmm(matrices).view(batch.sizes());
  return matrices.bmm(rows_of(batch, axis))
      .view(batch.movedim(axis + 1, 1).sizes())
      .movedim(1, axis + 1);
}

}  // namespace ingot::optim
