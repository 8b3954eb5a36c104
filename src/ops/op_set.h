#pragma once

#include "ops/attention.h"
#include "ops/embedding.h"
#include "ops/flat_update.h"
#include "ops/head_loss.h"
#include "ops/linear.h"
#include "ops/qkv_rotary.h"
#include "ops/rms_norm.h"
#include "ops/runtime.h"
#include "ops/swiglu_mlp.h"

namespace ingot::ops {

/// One implementation of every fused op. Models and optimizers call ops through this.
struct OpSet {
  decltype(&ops::embedding) embedding;
  decltype(&ops::add_rms_norm) add_rms_norm;
  decltype(&ops::linear) linear;
  decltype(&ops::qkv_rotary) qkv_rotary;
  decltype(&ops::attention) attention;
  decltype(&ops::swiglu_mlp) swiglu_mlp;
  decltype(&ops::head_loss) head_loss;
  decltype(&ops::sum_squares) sum_squares;
  decltype(&ops::adamw) adamw;
};

/// An op has up to three forms. The one without a suffix runs ingot's CPU kernels. `_portable`
/// keeps its contract in ATen calls that suit any device, and is what a GPU runs. `_reference` is
/// the plain definition, differentiated by autograd.
const OpSet& op_set(Kernels kernels, c10::Device device);

}  // namespace ingot::ops
