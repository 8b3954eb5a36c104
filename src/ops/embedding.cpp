#include "ops/embedding.h"

#include <ATen/ops/embedding.h>
#include <ATen/ops/searchsorted.h>

#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// Adds each row of `grad` to the row of `sum` that its id names.
using Scatter = void(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum);

void scatter_cpu(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum) {
  cpu::scatter_add(matrix_of(grad), ids.const_data_ptr<int64_t>(), matrix_of(sum));
}

void scatter_gpu(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum) {
  const auto [sorted, order] = ids.sort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
  kernels_for(grad).scatter_sorted({matrix_of(grad), sorted.const_data_ptr<int64_t>(),
                                    order.const_data_ptr<int64_t>(), matrix_of(sum)});
}

void scatter_portable(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum) {
  sum.index_add_(0, ids, grad);
}

/// Sums the rows of each id in fp32 first: in bf16, a frequent id's later rows would be lost.
void scatter_into_bf16(const at::Tensor& grad, const at::Tensor& ids, const at::Tensor& sum,
                       Scatter* scatter) {
  const auto sorted = std::get<0>(ids.sort());
  const auto by_id = grad.new_zeros(grad.sizes());
  scatter(grad, at::searchsorted(sorted, ids), by_id);
  sum.index_add_(0, sorted, by_id.to(sum.scalar_type()));
}

at::Tensor look_up(const at::Tensor& ids, const Weight& table, Scatter* scatter) {
  auto rows = table.value.index_select(0, ids).to(at::kFloat);
  count_passes(rows, rows);
  if (!table.grad.defined()) return rows;
  const auto backward = [scatter, ids = raw(ids), sum = table.grad](const Tensors& grads) {
    if (sum.scalar_type() == at::kFloat || scatter == scatter_gpu) {
      scatter(raw(grads[0]), ids, sum);
    } else {
      scatter_into_bf16(raw(grads[0]), ids, sum, scatter);
    }
    count_passes(grads[0], grads[0], grads[0]);
    return Tensors{};
  };
  return differentiable({}, {rows}, backward)[0];
}

}  // namespace

at::Tensor embedding(const at::Tensor& ids, const Weight& table) {
  return look_up(ids, table, takes_gpu_kernels(ids) ? scatter_gpu : scatter_cpu);
}

at::Tensor embedding_portable(const at::Tensor& ids, const Weight& table) {
  return look_up(ids, table, scatter_portable);
}

at::Tensor embedding_reference(const at::Tensor& ids, const Weight& table) {
  return at::embedding(tracked(table).to(sum_type(table.value)), ids);
}

}  // namespace ingot::ops
