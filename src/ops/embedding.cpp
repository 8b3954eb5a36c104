#include "ops/embedding.h"

#include <ATen/ops/embedding.h>

#include "ops/cpu/scatter.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// Adds each row of `grad` to the row of `sum` that its id names.
using Scatter = void(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum);

void scatter_cpu(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum) {
  cpu::scatter_add(matrix_of(grad), ids.const_data_ptr<int64_t>(), matrix_of(sum));
}

void scatter_portable(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum) {
  sum.index_add_(0, ids, grad);
}

at::Tensor look_up(const at::Tensor& ids, const Weight& table, Scatter* scatter) {
  auto rows = table.value.index_select(0, ids);
  if (!table.grad.defined()) return rows;
  return differentiable({}, {rows},
                        [scatter, ids = raw(ids), sum = table.grad](const Tensors& grads) {
                          scatter(raw(grads[0]), ids, sum);
                          return Tensors{};
                        })[0];
}

}  // namespace

at::Tensor embedding(const at::Tensor& ids, const Weight& table) {
  return look_up(ids, table, scatter_cpu);
}

at::Tensor embedding_portable(const at::Tensor& ids, const Weight& table) {
  return look_up(ids, table, scatter_portable);
}

at::Tensor embedding_reference(const at::Tensor& ids, const Weight& table) {
  return at::embedding(tracked(table), ids);
}

}  // namespace ingot::ops
