#include "ops/vetting.h"

#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include "ops/device.h"
#include "ops/op_cases.h"

namespace ingot::ops {
namespace {

/// "" if all pass.
std::string first_fault(const std::vector<OpCase>& tests, c10::Device device, double limit) {
  for (const OpCase& test : tests) {
    const auto [error, failure] = test.compare(test.exact(), Kernels::kFused, device);
    if (!failure.empty()) return failure.substr(0, failure.find('\n'));
    if (error > limit) return fmt::format("off by {:.1e}", error);
  }
  return "";
}

void require_usable(c10::Device device, const std::string& fault) {
  try {
    wait_for(device);
  } catch (const c10::Error&) {
    throw InputError({.key = "train.kernels",
                      .cause = "the check of a kernel left the GPU unusable: " + fault,
                      .fix = "use portable, and report what `ingot doctor` prints"});
  }
}

}  // namespace

Vetted vet_kernels(c10::Device device, at::ScalarType type) {
  const c10::AutoGradMode with_gradients(true);
  const OpSet& portable = op_set(Kernels::kPortable, device);
  Vetted vetted{op_set(Kernels::kFused, device)};
  const auto vet = [&](auto OpSet::* op, at::ScalarType precision,
                       const std::vector<OpCase>& tests) {
    const std::string fault = first_fault(tests, device, tolerance(precision));
    if (fault.empty()) return;
    vetted.faults.push_back(fmt::format("{} ({})", (portable.*op).name, fault));
    require_usable(device, vetted.faults.back());
    vetted.ops.*op = portable.*op;
  };

  using enum cases::NormKind;
  constexpr cases::Heads kAligned{4, 2, 64};
  constexpr cases::Heads kRagged{2, 1, 9, 2, 3};
  vet(&OpSet::embedding, type,
      {cases::embedding_gradient(300, 5, 64, type), cases::embedding_gradient(70, 50, 37, type),
       cases::embedding(300, 5, 64)});
  vet(&OpSet::add_norm, type,
      {cases::add_norm(21, 768, /*adds=*/true, type),
       cases::add_norm(5, 67, /*adds=*/false, type, kLayer)});
  vet(&OpSet::project_heads, type,
      {cases::qkv_rotary(9, kAligned, type), cases::qkv_rotary(9, kRagged, type),
       cases::shaped_heads(9, kAligned, /*interleaved=*/false, type),
       cases::shaped_heads(9, kRagged, /*interleaved=*/true, type)});
  vet(&OpSet::mlp, type,
      {cases::mlp(30, 96, 0.25, type),
       cases::mlp(30, 37, 0.25, type, {Activation::kGeluTanh, /*gated=*/false})});
  vet(&OpSet::experts, type, {cases::regular_experts(40, 5, type), cases::experts(40, 5, type)});
  vet(&OpSet::activate, type,
      {cases::activate(30, 96, Activation::kSigmoid, type),
       cases::activate(30, 37, Activation::kGelu, type)});
  vet(&OpSet::dropout, type, {cases::dropout(9, 64, type), cases::dropout(9, 37, type)});
  parallel::Group alone;  // takes the kernels of a head that ranks share
  vet(&OpSet::head_loss, type,
      {cases::head_loss(9, 67, 0.25, {.z_loss = 0.1, .chunk = 4, .spread = &alone}, type),
       cases::head_loss(9, 5003, 0.25, {0.25, 0.1, 4}, type),
       cases::head_loss(9, 64, 0.25, {0.25, 0, 16, /*soft_cap=*/2}, type)});
  vet(&OpSet::sum_squares, at::kFloat, {cases::sum_squares(9001), cases::sum_squares(9001, type)});
  vet(&OpSet::descend, at::kFloat, {cases::descend(2003)});
  // Their cases call both.
  const std::vector steps{cases::adam(5003, type, /*plain=*/true),
                          cases::adam(1000, type, /*plain=*/false)};
  vet(&OpSet::adam, at::kFloat, steps);
  if (vetted.ops.adam == portable.adam) vetted.ops.adam_sums = portable.adam_sums;
  vet(&OpSet::fill_normal, at::kFloat, {cases::fill_normal(2003)});
  vet(&OpSet::round_stochastically, at::kFloat, {cases::round_stochastically(2003)});
  return vetted;
}

}  // namespace ingot::ops
