#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>
#include <vector>

#include "config/keys.h"
#include "parallel/mesh.h"

// Where and in what type the ops run.
namespace ingot::ops {

enum class DeviceKind { kCpu, kCuda };
enum class Precision { kFp32, kTf32, kBf16Mixed, kBf16 };
enum class Kernels { kAuto, kFused, kPortable, kReference };

inline std::vector<std::string> spellings(DeviceKind /*tag*/) { return {"cpu", "cuda"}; }
inline std::vector<std::string> spellings(Precision /*tag*/) {
  return {"fp32", "tf32", "bf16-mixed", "bf16"};
}
inline std::vector<std::string> spellings(Kernels /*tag*/) {
  return {"auto", "fused", "portable", "reference"};
}

struct Runtime {
  c10::Device device = c10::kCPU;
  c10::ScalarType compute_type = c10::kFloat;
  Kernels kernels = Kernels::kAuto;
  c10::ScalarType weight_type = c10::kFloat;  // and that of their gradients
  double memory_bytes = 0;                    // this rank's share of the device
};

/// The keys of every command that runs a model.
struct RuntimeConfig {
  config::Auto<DeviceKind> device;
  config::Auto<int64_t> threads;
  config::Auto<Precision> precision;
  Kernels kernels = Kernels::kAuto;
  bool deterministic = false;

  /// Two parts, since the second belongs under `train`.
  void describe_machine(config::Keys& key);
  void describe_arithmetic(config::Keys& key);

  /// Settles each `auto`, starts the device, sets the thread count and installs the caching
  /// allocator. A GPU that is wanted but cannot be used is an InputError, and one that can has its
  /// kernels checked. The ranks of a host take
  /// its GPUs in turn, and share out its cores.
  Runtime start(const parallel::Seat& seat = {});
  /// Settles each `auto` for a device of this size that is not here, and so cannot run anything. It
  /// is a GPU with bf16, unless `device` says otherwise.
  Runtime imagine(double memory_bytes);
};

}  // namespace ingot::ops
