#include "base/gpus.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <stdexcept>

namespace ingot {
namespace {

// From cuda.h, which a build without CUDA does not have.
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

class DriverLibrary {
 public:
  bool exists() const { return handle_ != nullptr; }

  /// Returns the function's status, which is 0 if it succeeded.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(handle_, name));
    if (function == nullptr) throw std::runtime_error(fmt::format("it has no {}", name));
    return function(arguments...);
  }

  void check(int status) const {
    if (status == 0) return;
    const char* text = nullptr;
    call("cuGetErrorString", status, &text);
    throw std::runtime_error(
        fmt::format("{} (error {})", text == nullptr ? "unknown" : text, status));
  }

 private:
  void* handle_ = ::dlopen("libcuda.so.1", RTLD_LAZY);  // stays open for LibTorch
};

Gpu describe(const DriverLibrary& library, int index) {
  int device = 0;
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  size_t bytes = 0;
  library.check(library.call("cuDeviceGet", &device, index));
  library.check(library.call("cuDeviceGetName", name.data(), int{name.size() - 1}, device));
  library.check(library.call("cuDeviceGetAttribute", &major, kCapabilityMajor, device));
  library.check(library.call("cuDeviceGetAttribute", &minor, kCapabilityMinor, device));
  library.check(library.call("cuDeviceTotalMem_v2", &bytes, device));
  return {name.data(), 10 * major + minor, static_cast<int64_t>(bytes)};
}

GpuDriver ask_driver() {
  const DriverLibrary library;
  GpuDriver driver;
  if (!library.exists()) return driver;
  try {
    const int status = library.call("cuInit", 0U);
    if (status == kStubLibrary) return driver;
    library.call("cuDriverGetVersion", &driver.cuda_version);
    if (status == kNoDevice) return driver;
    library.check(status);
    int count = 0;
    library.check(library.call("cuDeviceGetCount", &count));
    for (int index = 0; index < count; ++index) driver.gpus.push_back(describe(library, index));
  } catch (const std::runtime_error& error) {
    driver.failure = error.what();
  }
  return driver;
}

}  // namespace

const GpuDriver& gpu_driver() {
  static const GpuDriver driver = ask_driver();
  return driver;
}

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace ingot
