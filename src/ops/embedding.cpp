#include "ops/embedding.h"

#include <ATen/ops/embedding.h>

#include "ops/cpu/scatter.h"
#include "ops/views.h"

namespace ingot::ops {

at::Tensor embedding(const at::Tensor& ids, const Weight& table) {
  auto rows = table.value.index_select(0, ids);
  if (!table.grad.defined()) return rows;
  return differentiable({}, {rows}, [ids = raw(ids), sum = table.grad](const Tensors& grads) {
    const auto grad = raw(grads[0]);
    cpu::scatter_add(matrix_of(grad), ids.const_data_ptr<int64_t>(), matrix_of(sum));
    return Tensors{};
  })[0];
}

at::Tensor embedding_reference(const at::Tensor& ids, const Weight& table) {
  return at::embedding(tracked(table), ids);
}

}  // namespace ingot::ops
