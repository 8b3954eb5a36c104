#include "ops/qkv_rotary.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <array>

#include "ops/cpu/rotary.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// The widths of q, k and v.
std::array<int64_t, 3> widths_of(const at::Tensor& x, const Projection& projection,
                                 int64_t kv_heads, const Angles& angles) {
  const int64_t total = projection.weight.value.size(0);
  const int64_t head_dim = 2 * angles.cos.size(1);
  const int64_t kv = kv_heads * head_dim;
  TORCH_CHECK(total % head_dim == 0 && total > 2 * kv && angles.cos.size(0) == x.size(0),
              "qkv_rotary: angles ", angles.cos.sizes(), " do not fit ", x.size(0), " tokens of ",
              total, " outputs with ", kv_heads, " key/value heads");
  return {total - 2 * kv, kv, kv};
}

/// Turns each head of `from` [N, heads * d] into `to`, which may be the same.
using Rotate = void(const at::Tensor& from, const at::Tensor& to, const Angles& angles,
                    bool inverse);

void rotate_cpu(const at::Tensor& from, const at::Tensor& to, const Angles& angles, bool inverse) {
  cpu::rotate(
      {matrix_of(from), matrix_of(to), matrix_of(angles.cos), matrix_of(angles.sin), inverse});
}

void rotate_portable(const at::Tensor& from, const at::Tensor& to, const Angles& angles,
                     bool inverse) {
  const int64_t half = angles.cos.size(1);
  const auto pairs = from.unflatten(1, {-1, 2, half});
  const auto sin = angles.sin.unsqueeze(1);
  const auto turned = pairs * angles.cos.view({-1, 1, 1, half});
  turned.select(2, 0).addcmul_(pairs.select(2, 1), sin, inverse ? 1 : -1);
  turned.select(2, 1).addcmul_(pairs.select(2, 0), sin, inverse ? -1 : 1);
  to.copy_(turned.flatten(1));
}

at::Tensor rotate_reference(const at::Tensor& x, const Angles& angles) {
  const auto halves = x.unflatten(1, {-1, 2 * angles.cos.size(1)}).chunk(2, -1);
  const auto cos = angles.cos.unsqueeze(1);
  const auto sin = angles.sin.unsqueeze(1);
  return at::cat({halves[0] * cos - halves[1] * sin, halves[1] * cos + halves[0] * sin}, -1)
      .flatten(1)
      .to(x.scalar_type());
}

Qkv project_and_turn(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
                     const Angles& angles, Rotate* rotate) {
  const auto widths = widths_of(x, projection, kv_heads, angles);
  const auto input = raw(x);
  const auto packed = projection.apply(input);
  const auto turned = packed.narrow(1, 0, widths[0] + widths[1]);
  rotate(turned, turned, angles, /*inverse=*/false);

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto packed_grad = input.new_empty({input.size(0), widths[0] + widths[1] + widths[2]});
    const auto parts = packed_grad.split_with_sizes(widths, 1);
    for (size_t part = 0; part < parts.size(); ++part) {
      if (!grads[part].defined()) {
        parts[part].zero_();
      } else if (part == 2) {
        parts[part].copy_(grads[part]);
      } else {
        rotate(raw_rows(grads[part]), parts[part], angles, /*inverse=*/true);
      }
    }
    projection.add_gradients(input, packed_grad);
    return {projection.input_grad(packed_grad)};
  };
  const auto outputs = differentiable({x}, packed.split_with_sizes(widths, 1), backward);
  return {outputs[0], outputs[1], outputs[2]};
}

}  // namespace

Qkv qkv_rotary(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
               const Angles& angles) {
  return project_and_turn(x, projection, kv_heads, angles, rotate_cpu);
}

Qkv qkv_rotary_portable(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
                        const Angles& angles) {
  return project_and_turn(x, projection, kv_heads, angles, rotate_portable);
}

Qkv qkv_rotary_reference(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
                         const Angles& angles) {
  const auto widths = widths_of(x, projection, kv_heads, angles);
  const auto parts = linear_reference(x, projection).split_with_sizes(widths, 1);
  return {rotate_reference(parts[0], angles), rotate_reference(parts[1], angles), parts[2]};
}

}  // namespace ingot::ops
