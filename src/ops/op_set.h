#pragma once

#include "base/activity.h"
#include "ops/attention.h"
#include "ops/embedding.h"
#include "ops/experts.h"
#include "ops/flat_update.h"
#include "ops/head_loss.h"
#include "ops/heads.h"
#include "ops/linear.h"
#include "ops/mlp.h"
#include "ops/noise.h"
#include "ops/norm.h"
#include "ops/router.h"
#include "ops/runtime.h"

namespace ingot::ops {

template <class Signature>
struct Op;

/// One form of an op. A call is an Activity under the op's name.
template <class Result, class... Parameters>
struct Op<Result(Parameters...)> {
  std::string_view name;
  Result (*function)(Parameters...);

  Result operator()(Parameters... arguments) const {
    const Activity activity(name);
    return function(arguments...);
  }
  bool operator==(const Op&) const = default;
};

/// One form of every fused op. Models and optimizers call ops through this.
struct OpSet {
  Op<decltype(ops::embedding)> embedding;
  Op<decltype(ops::add_norm)> add_norm;
  Op<decltype(ops::linear)> linear;
  Op<decltype(ops::project_heads)> project_heads;
  Op<decltype(ops::attention)> attention;
  Op<decltype(ops::cached_attention)> cached_attention;
  Op<decltype(ops::mlp)> mlp;
  Op<decltype(ops::route)> route;
  Op<decltype(ops::experts)> experts;
  Op<decltype(ops::activate)> activate;
  Op<decltype(ops::dropout)> dropout;
  Op<decltype(ops::head_loss)> head_loss;
  Op<decltype(ops::sum_squares)> sum_squares;
  Op<decltype(ops::descend)> descend;
  Op<decltype(ops::adam)> adam;
  Op<decltype(ops::adam_sums)> adam_sums;
  Op<decltype(ops::fill_normal)> fill_normal;
  Op<decltype(ops::round_stochastically)> round_stochastically;

  bool operator==(const OpSet&) const = default;
};

/// An op has up to three forms. The one without a suffix runs ingot's kernels, for the CPU or for
/// CUDA; the two attentions and `route` have only the first. `_portable` keeps its contract in ATen
/// calls that suit any device. `_reference` is the plain definition, differentiated by autograd.
const OpSet& op_set(Kernels kernels, c10::Device device);

/// Sets what kAuto stands for on a GPU. Until then it is kFused.
void set_gpu_ops(const OpSet& ops);
bool gpu_ops_are_fused();

}  // namespace ingot::ops
