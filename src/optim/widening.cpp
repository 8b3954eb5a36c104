#include "optim/widening.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "optim/subject.h"
#include "parallel/side_stream.h"

namespace ingot::optim {
namespace {

void store_rounded(const at::Tensor& wide, const at::Tensor& kept, const std::string& name,
                   int64_t first, const Update& update) {
  if (wide.is_same(kept)) return;
  if (kept.scalar_type() == at::kFloat || update.hyper.rounding != Rounding::kStochastic) {
    kept.copy_(wide);
    return;
  }
  const auto key = static_cast<uint32_t>(update.random.fork(name).bits(0) + first);
  update.ops.round_stochastically(wide.view(-1), kept.view(-1), key);
}

/// The last copies from a GPU to the host.
parallel::Pending homeward;

/// They run beside the next piece's way up and its arithmetic. Waiting for the ones before keeps
/// the GPU from holding more than two pieces.
void send_home(const ops::Tensors& from, const ops::Tensors& to) {
  static const parallel::SideStream stream(from.front().device());
  homeward.wait();
  stream.follow();
  stream.run([&] {
    for (size_t index = 0; index < from.size(); ++index) {
      to[index].copy_(from[index], /*non_blocking=*/true);
    }
  });
  homeward = parallel::joining(stream.mark(), from);
}

}  // namespace

State widened(const State& kept, at::Device device) {
  State wide;
  for (const auto& [name, tensor] : kept) {
    wide[name] = tensor.to(device, tensor.scalar_type(), /*non_blocking=*/true).to(at::kFloat);
  }
  return wide;
}

void put_back(const State& wide, const State& kept, int64_t first, const Update& update) {
  ops::Tensors from;
  ops::Tensors to;
  for (const auto& [name, tensor] : wide) {
    at::Tensor rounded = kept.at(name);
    if (rounded.device() != tensor.device()) {
      to.push_back(rounded);
      const at::ScalarType type = rounded.scalar_type();
      rounded =
          from.emplace_back(type == at::kFloat ? tensor : tensor.new_empty(tensor.sizes(), type));
    }
    store_rounded(tensor, rounded, name, first, update);
  }
  if (!from.empty()) send_home(from, to);
}

void finish_putting_back() { homeward.wait(); }

void for_each_piece(const Span& kept, int64_t first, const Update& update, Access access,
                    const std::function<void(const Span&, int64_t)>& visit) {
  const at::Tensor& master = kept.buffers.master;
  const int64_t size = master.numel();
  const auto suits = [&](const at::Tensor& tensor) {
    return tensor.scalar_type() == at::kFloat && tensor.device() == master.device();
  };
  // The portable forms of the passes have temporaries, which pieces keep small.
  if ((master.is_cpu() || ops::gpu_ops_are_fused()) && suits(master) &&
      std::ranges::all_of(kept.state, suits, &State::value_type::second)) {
    if (size > 0) visit(kept, 0);
    return;
  }
  // Within the CPU's caches, or enough to keep a GPU busy.
  const int64_t piece = master.is_cpu() ? int64_t{1} << 17 : int64_t{1} << 23;
  for (int64_t offset = 0; offset < size; offset += piece) {
    const int64_t count = std::min(piece, size - offset);
    Span part{kept.buffers.narrow(offset, count)};
    for (const auto& [name, tensor] : kept.state)
      part.state[name] = tensor.narrow(0, offset, count);
    const auto weights = part.buffers.master.to(at::kFloat);
    Span wide{{weights, weights, part.buffers.grad.to(at::kFloat)},
              widened(part.state, master.device())};
    visit(wide, offset);
    if (access == Access::kRead) continue;

    const at::Tensor carry = wide.find(kCarry);
    if (carry.defined()) weights.add_(carry);
    store_rounded(weights, part.buffers.master, "weight", first + offset, update);
    if (carry.defined()) carry.copy_(weights - part.buffers.master);
    put_back(wide.state, part.state, first + offset, update);
    if (part.buffers.compute.scalar_type() != master.scalar_type())
      part.buffers.compute.copy_(weights);
  }
}

}  // namespace ingot::optim
