#include "optim/narrow_update.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

namespace ingot::optim {

void apply_narrow(const Algorithm& algorithm, const Span& span, const Update& update,
                  const Random& random, const ops::OpSet& ops) {
  const int64_t size = span.buffers.master.numel();
  // Within the CPU's caches, or enough to keep a GPU busy.
  const int64_t piece = span.buffers.master.is_cpu() ? int64_t{1} << 17 : int64_t{1} << 23;
  const size_t own_states = algorithm.state.size();
  for (int64_t first = 0; first < size; first += piece) {
    const int64_t count = std::min(piece, size - first);
    const auto store = [&](const at::Tensor& wide, const at::Tensor& kept, size_t buffer) {
      if (kept.scalar_type() == at::kBFloat16 && span.hyper.rounding == Rounding::kStochastic) {
        ops.round_stochastically(wide, kept, static_cast<uint32_t>(random.bits(buffer) + first));
      } else {
        kept.copy_(wide);
      }
    };
    const params::Buffers kept = span.buffers.view(first, {count});
    const auto state = [&](size_t index) { return span.state[index].narrow(0, first, count); };

    const auto weights = kept.master.to(at::kFloat);
    Span wide{.buffers = {weights, weights, kept.grad.to(at::kFloat)}, .hyper = span.hyper};
    for (size_t index = 0; index < own_states; ++index) {
      wide.state.push_back(state(index).to(at::kFloat));
    }
    algorithm.apply(wide, update, ops);

    for (size_t index = 0; index < own_states; ++index) {
      store(wide.state[index], state(index), index + 1);
    }
    const bool carries = span.state.size() > own_states;
    if (carries) weights.add_(state(own_states));
    store(weights, kept.master, 0);
    if (carries) state(own_states).copy_(weights - kept.master);
    if (kept.compute.scalar_type() != kept.master.scalar_type()) kept.compute.copy_(kept.master);
  }
}

}  // namespace ingot::optim
