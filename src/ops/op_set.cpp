#include "ops/op_set.h"

namespace ingot::ops {
namespace {

constexpr OpSet make_set(Kernels kernels) {
  const auto pick = [kernels](auto* fused, auto* portable, auto* reference) {
    if (kernels == Kernels::kReference) return reference;
    return kernels == Kernels::kPortable ? portable : fused;
  };
  return {
      {"embedding", pick(embedding, embedding_portable, embedding_reference)},
      {"add_norm", pick(add_norm, add_norm_portable, add_norm_reference)},
      {"linear", pick(linear, linear, linear_reference)},
      {"project_heads", pick(project_heads, project_heads_portable, project_heads_reference)},
      {"attention", pick(attention, attention_portable, attention_reference)},
      {"cached_attention",
       pick(cached_attention, cached_attention_reference, cached_attention_reference)},
      {"mlp", pick(mlp, mlp_portable, mlp_reference)},
      {"route", pick(route, route_reference, route_reference)},
      {"experts", pick(experts, experts_portable, experts_reference)},
      {"activate", pick(activate, activate_reference, activate_reference)},
      {"dropout", pick(dropout, dropout_portable, dropout_reference)},
      {"head_loss", pick(head_loss, head_loss_portable, head_loss_reference)},
      {"sum_squares", pick(sum_squares, sum_squares_portable, sum_squares_reference)},
      {"descend", pick(descend, descend_reference, descend_reference)},
      {"adamw", pick(adam, adam_portable, adam_reference)},
      {"adam_sums", pick(adam_sums, adam_sums_reference, adam_sums_reference)},
      {"fill_normal", pick(fill_normal, fill_normal_reference, fill_normal_reference)},
      {"round_stochastically",
       pick(round_stochastically, round_stochastically_reference, round_stochastically_reference)},
  };
}

constexpr OpSet kCpuOps = make_set(Kernels::kFused);
constexpr OpSet kPortableOps = make_set(Kernels::kPortable);
constexpr OpSet kReferenceOps = make_set(Kernels::kReference);
constexpr OpSet kGpuOps = [] {
  OpSet ops = kCpuOps;
  ops.attention = kPortableOps.attention;
  ops.route = kPortableOps.route;
  return ops;
}();

OpSet chosen_gpu_ops = kGpuOps;

}  // namespace

const OpSet& op_set(Kernels kernels, c10::Device device) {
  if (kernels == Kernels::kReference) return kReferenceOps;
  if (kernels == Kernels::kPortable) return kPortableOps;
  if (device.is_cpu()) return kCpuOps;
  return kernels == Kernels::kFused ? kGpuOps : chosen_gpu_ops;
}

void set_gpu_ops(const OpSet& ops) { chosen_gpu_ops = ops; }

bool gpu_ops_are_fused() { return chosen_gpu_ops == kGpuOps; }

}  // namespace ingot::ops
