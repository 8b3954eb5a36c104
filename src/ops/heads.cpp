#include "ops/heads.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>

#include "base/units.h"
#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

Tensors split_paths(const at::Tensor& packed, const HeadPaths& heads) {
  std::vector<int64_t> widths;
  widths.reserve(heads.paths.size());
  for (const HeadPath& path : heads.paths) widths.push_back(path.width);
  return packed.split_with_sizes(widths, 1);
}

/// Whether `rotate` alone serves it.
bool is_simple(const HeadPath& path, const Angles& angles) {
  return path.clip == 0 && !path.mixing && !path.norm && !(path.turns && angles.interleaved);
}

/// Each of `coefficients` for as many neighbouring channels.
at::Tensor per_channel(const at::Tensor& coefficients, int64_t width) {
  return coefficients.unsqueeze(1).expand({-1, width / coefficients.numel()}).reshape(width);
}

/// Turns each head of `from` [N, heads * d] into `to`, which may be the same.
using Rotate = void(const at::Tensor& from, const at::Tensor& to, const Angles& angles,
                    bool inverse);

cpu::Angles angles_of(const Angles& angles) {
  return {matrix_of(angles.cos), matrix_of(angles.sin), angles.before, angles.after};
}

void rotate_fused(const at::Tensor& from, const at::Tensor& to, const Angles& angles,
                  bool inverse) {
  kernels_for(from).rotate({matrix_of(from), matrix_of(to), angles_of(angles), inverse});
  count_passes(from, to, angles.cos, angles.sin);
}

/// Views [N, heads, …] of the channels before those that turn, of those, and of the rest.
Tensors split_by_turning(const at::Tensor& x, const Angles& angles) {
  const int64_t turning = 2 * angles.cos.size(1);
  return x.unflatten(1, {-1, angles.before + turning + angles.after})
      .split_with_sizes({angles.before, turning, angles.after}, 2);
}

void rotate_portable(const at::Tensor& from, const at::Tensor& to, const Angles& angles,
                     bool inverse) {
  const int64_t half = angles.cos.size(1);
  const auto pairs = split_by_turning(from, angles)[1].unflatten(2, {2, half});
  const auto sin = angles.sin.unsqueeze(1);
  const auto turned = pairs * angles.cos.view({-1, 1, 1, half});
  turned.select(2, 0).addcmul_(pairs.select(2, 1), sin, inverse ? 1 : -1);
  turned.select(2, 1).addcmul_(pairs.select(2, 0), sin, inverse ? -1 : 1);
  if (angles.before + angles.after > 0 && !to.is_same(from)) to.copy_(from);
  split_by_turning(to, angles)[1].copy_(turned.flatten(2));
}

at::Tensor rotate_reference(const at::Tensor& x, const Angles& angles) {
  const int64_t half = angles.cos.size(1);
  const int64_t across = angles.interleaved ? 3 : 2;
  Tensors parts = split_by_turning(x, angles);
  const auto pairs =
      (angles.interleaved ? parts[1].unflatten(2, {half, 2}) : parts[1].unflatten(2, {2, half}))
          .unbind(across);
  const auto cos = angles.cos.unsqueeze(1);
  const auto sin = angles.sin.unsqueeze(1);
  parts[1] = at::stack({pairs[0] * cos - pairs[1] * sin, pairs[1] * cos + pairs[0] * sin}, across)
                 .flatten(2);
  return (angles.before + angles.after > 0 ? at::cat(parts, 2) : parts[1]).flatten(1);
}

at::Tensor mix_reference(const at::Tensor& own, const Mixing& mixing, const at::Tensor& scales) {
  const auto term = [&](const at::Tensor& x, const Weight& coefficients, int64_t slot) {
    const auto weighted = x.to(sum_type(x)) * per_channel(tracked(coefficients), x.size(1));
    return scales.defined() ? weighted * scales.narrow(1, slot, 1) : weighted;
  };
  return term(mixing.anchor, mixing.of_anchor, mixing.slot) +
         term(own, mixing.of_own, mixing.slot + 1);
}

Tensors shape_reference(const at::Tensor& packed, const HeadPaths& heads) {
  Tensors parts = split_paths(packed, heads);
  for (size_t index = 0; index < parts.size(); ++index) {
    const HeadPath& path = heads.paths[index];
    at::Tensor& x = parts[index];
    if (path.clip > 0) x = x.clamp(-path.clip, path.clip);
    if (path.mixing) x = mix_reference(x, *path.mixing, heads.scales);
    if (path.norm) x = path.norm->reference(x.unflatten(1, {-1, path.group})).flatten(1);
    if (path.turns) x = rotate_reference(x, heads.angles);
    x = x.to(packed.scalar_type());
  }
  return parts;
}

/// One path's arguments for the fused kernel, and the tensors that they point into.
class FusedPath {
 public:
  FusedPath(const at::Tensor& own, HeadPath path, const HeadPaths& heads)
      : path_(std::move(path)), own_(own), angles_(path_.turns ? heads.angles : Angles()) {
    if (auto& mixing = path_.mixing) {
      anchor_ = raw_rows(std::exchange(mixing->anchor, {}));
      of_anchor_ = per_channel(widened(mixing->of_anchor.value), path_.width).contiguous();
      of_own_ = per_channel(widened(mixing->of_own.value), path_.width).contiguous();
      if (heads.scales.defined()) scales_ = own_slots(raw(heads.scales));
    }
    if (const auto& norm = path_.norm) {
      const int64_t groups = path_.width / path_.group;
      gain_ = norm->wide_gain(own.narrow(1, 0, path_.group)).repeat(groups);
      if (norm->bias) bias_ = widened(norm->bias.value).repeat(groups);
    }
  }

  at::Tensor forward() const {
    auto out = own_.new_empty(own_.sizes());
    kernels_for(own_).shape_heads(arguments(), matrix_of(out));
    count_passes(own_, anchor_, out);
    return out;
  }

  /// Writes `own_grad` and its slots of `scales_grad`, and returns the anchor's gradient.
  at::Tensor backward(const at::Tensor& out_grad, const at::Tensor& own_grad,
                      const at::Tensor& scales_grad) const {
    using Grads = cpu::ShapingGrads;
    auto anchor_grad = anchor_.defined() ? anchor_.new_empty(anchor_.sizes()) : anchor_;
    const auto shares = takes_gpu_kernels(own_)
                            ? own_.new_zeros({1, Grads::kVectors, path_.width}, at::kFloat)
                            : own_.new_empty({ceil_div(own_.size(0), Grads::kBlockRows),
                                              Grads::kVectors, path_.width},
                                             at::kFloat);
    kernels_for(own_).shape_heads_backward(
        arguments(),
        {matrix_of(out_grad), matrix_of(own_grad), matrix_of(anchor_grad),
         matrix_of(scales_.defined() ? own_slots(scales_grad) : scales_), floats_of(shares)});
    count_passes(own_, anchor_, out_grad, own_grad, anchor_grad);
    const auto sums = shares.sum(0);
    const auto add = [&](const Weight& weight, Grads::Vector vector, bool by_head) {
      if (!weight.grad.defined()) return;
      const int64_t size = weight.grad.numel();
      weight.grad.add_(by_head ? sums[vector].view({size, -1}).sum(1)
                               : sums[vector].view({-1, size}).sum(0));
    };
    if (path_.norm) {
      add(path_.norm->gain, Grads::kGain, /*by_head=*/false);
      add(path_.norm->bias, Grads::kBias, /*by_head=*/false);
    }
    if (path_.mixing) {
      add(path_.mixing->of_anchor, Grads::kOfAnchor, /*by_head=*/true);
      add(path_.mixing->of_own, Grads::kOfOwn, /*by_head=*/true);
    }
    return anchor_grad;
  }

 private:
  at::Tensor own_slots(const at::Tensor& scales) const {
    return scales.narrow(1, path_.mixing.value().slot, 2);
  }

  cpu::Shaping arguments() const {
    return {.own = matrix_of(own_),
            .clip = static_cast<float>(path_.clip),
            .anchor = matrix_of(anchor_),
            .of_anchor = floats_of(of_anchor_),
            .of_own = floats_of(of_own_),
            .scales = matrix_of(scales_),
            .group = path_.norm ? path_.group : 0,
            .gain = floats_of(gain_),
            .bias = floats_of(bias_),
            .eps = path_.norm ? static_cast<float>(path_.norm->eps) : 0,
            .angles = angles_of(angles_),
            .interleaved = angles_.interleaved};
  }

  HeadPath path_;
  at::Tensor own_;
  Angles angles_;
  at::Tensor anchor_, of_anchor_, of_own_, scales_, gain_, bias_;
};

Tensors project_and_shape(const at::Tensor& x, const Projection& projection, HeadPaths heads,
                          Rotate* rotate) {
  const auto input = raw(x);
  Tensors outputs = split_paths(projection.apply(input), heads);
  Tensors inputs{x, heads.scales};
  std::vector<std::optional<FusedPath>> fused(outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    HeadPath& path = heads.paths[index];
    at::Tensor& out = outputs[index];
    if (!is_simple(path, heads.angles)) {
      out = fused[index].emplace(out, path, heads).forward();
    } else if (path.turns) {
      rotate(out, out, heads.angles, /*inverse=*/false);
    }
    inputs.push_back(path.mixing ? std::exchange(path.mixing->anchor, {}) : at::Tensor());
  }
  heads.scales = raw(heads.scales);

  const auto backward = [=](const Tensors& grads) {
    const auto packed_grad = input.new_empty({input.size(0), projection.weight.value.size(0)});
    const auto parts = split_paths(packed_grad, heads);
    const at::Tensor& scales = heads.scales;
    Tensors found(2 + parts.size());
    if (scales.defined()) found[1] = scales.new_zeros(scales.sizes());
    for (size_t index = 0; index < parts.size(); ++index) {
      const auto grad = raw_rows(grads[index]);
      if (!grad.defined()) {
        parts[index].zero_();
      } else if (const auto& path = fused[index]) {
        found[2 + index] = path->backward(grad, parts[index], found[1]);
      } else if (heads.paths[index].turns) {
        rotate(grad, parts[index], heads.angles, /*inverse=*/true);
      } else {
        parts[index].copy_(grad);
        count_passes(grad, parts[index]);
      }
    }
    projection.add_gradients(input, packed_grad);
    found[0] = projection.input_grad(packed_grad);
    return found;
  };
  return differentiable(inputs, outputs, backward);
}

}  // namespace

Tensors project_heads(const at::Tensor& x, const Projection& projection, const HeadPaths& heads) {
  const auto lacks_kernel = [&](const HeadPath& path) {
    return path.norm && (path.norm->spread != nullptr ||
                         (takes_gpu_kernels(x) && path.width / path.group > kMostNormGroups));
  };
  return std::ranges::any_of(heads.paths, lacks_kernel)
             ? shape_reference(linear(x, projection), heads)
             : project_and_shape(x, projection, heads, rotate_fused);
}

Tensors project_heads_portable(const at::Tensor& x, const Projection& projection,
                               const HeadPaths& heads) {
  const auto simple = [&](const HeadPath& path) { return is_simple(path, heads.angles); };
  return std::ranges::all_of(heads.paths, simple)
             ? project_and_shape(x, projection, heads, rotate_portable)
             : shape_reference(linear(x, projection), heads);
}

Tensors project_heads_reference(const at::Tensor& x, const Projection& projection,
                                const HeadPaths& heads) {
  return shape_reference(linear_reference(x, projection), heads);
}

}  // namespace ingot::ops
