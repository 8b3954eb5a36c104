#include "model/loop_adapter.h"

#include <ATen/ops/cat.h>

#include "model/tensor_names.h"
#include "params/fresh.h"
#include "params/tensors.h"

namespace ingot::model {

LoopAdapter::LoopAdapter(Inventory& inventory) : unit_(inventory.open_unit()) {
  const Shape& shape = inventory.shape();
  projection_ = inventory.linear({.modules = {{outer_names(shape).root + "adapter",
                                               {uncut(shape.width)},
                                               shape.loop.value().adapter_bias}},
                                  .inputs = uncut(2 * shape.width),
                                  .deviation = shape.init.usual});
  projection_.on_stream = true;
}

at::Tensor LoopAdapter::operator()(const at::Tensor& state, const at::Tensor& input,
                                   const Pass& pass) const {
  return projection_(at::cat({state.to(pass.type), input.to(pass.type)}, 1), pass).to(at::kFloat);
}

at::Tensor first_state(const Shape& shape, uint64_t seed, const Pass& pass) {
  constexpr double kCutoff = 3;
  const params::Range own = pass.team->run();
  const int64_t tokens = own.size;
  const at::Device device = pass.tokens->device();
  const auto deviation = static_cast<float>(shape.loop.value().state_deviation);
  if (deviation == 0) return tensors::zeros({tokens, shape.width}, at::kFloat, device);

  const int64_t length = pass.tokens->count() / std::max<int64_t>(std::ssize(pass.row_noise), 1);
  const Random by_position(seed, "state");
  const auto state = tensors::empty_beside({tokens, shape.width}, at::kFloat, device);
  auto* values = state.mutable_data_ptr<float>();
#pragma omp parallel for schedule(static)
  for (int64_t row = 0; row < tokens; ++row) {
    const int64_t token = own.first + row;
    const Random noise = pass.row_noise.empty()
                             ? by_position.fork(pass.tokens->positions()[token])
                             : pass.row_noise[token / length].fork("state").fork(token % length);
    for (int64_t channel = 0; channel < shape.width; ++channel) {
      values[row * shape.width + channel] =
          deviation * params::normal_within(noise, channel, kCutoff);
    }
  }
  return state.to(device, at::kFloat, /*non_blocking=*/true);
}

}  // namespace ingot::model
