#include "ops/op_set.h"

namespace ingot::ops {

const OpSet& op_set(Kernels kernels, c10::Device device) {
  static constexpr OpSet kCpu{
      .embedding = embedding,
      .add_rms_norm = add_rms_norm,
      .linear = linear,
      .qkv_rotary = qkv_rotary,
      .attention = attention,
      .swiglu_mlp = swiglu_mlp,
      .head_loss = head_loss,
      .sum_squares = sum_squares,
      .adamw = adamw,
  };
  static constexpr OpSet kPortable{
      .embedding = embedding_portable,
      .add_rms_norm = add_rms_norm_portable,
      .linear = linear,
      .qkv_rotary = qkv_rotary_portable,
      .attention = attention_portable,
      .swiglu_mlp = swiglu_mlp_portable,
      .head_loss = head_loss_portable,
      .sum_squares = sum_squares_portable,
      .adamw = adamw_portable,
  };
  static constexpr OpSet kReference{
      .embedding = embedding_reference,
      .add_rms_norm = add_rms_norm_reference,
      .linear = linear_reference,
      .qkv_rotary = qkv_rotary_reference,
      .attention = attention_reference,
      .swiglu_mlp = swiglu_mlp_reference,
      .head_loss = head_loss_reference,
      .sum_squares = sum_squares_reference,
      .adamw = adamw_reference,
  };
  if (kernels == Kernels::kReference) return kReference;
  return kernels == Kernels::kAuto && device.is_cpu() ? kCpu : kPortable;
}

}  // namespace ingot::ops
