// A libcuda.so.1 that shows one GPU, or the fault that these variables ask for:
//   MOCK_CUDA_INIT        what cuInit returns
//   MOCK_CUDA_VERSION     the newest CUDA that the driver runs
//   MOCK_CUDA_CAPABILITY  of the GPU
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoi(text);
}

template <class T>
int give(T* place, T value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return setting("MOCK_CUDA_INIT", 0); }
int cuDriverGetVersion(int* version) { return give(version, setting("MOCK_CUDA_VERSION", 13000)); }
int cuGetErrorString(int /*status*/, const char** text) { return give(text, "a mock fault"); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int index) { return give(device, index); }
int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
  return give(bytes, size_t{80'000'000'000});
}
int cuCtxGetCurrent(const void** context) { return give<const void*>(context, "context"); }

int cuDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, size, "Mock GPU") < 0 ? 1 : 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kCapabilityMajor = 75;
  const int capability = setting("MOCK_CUDA_CAPABILITY", 90);
  return give(value, attribute == kCapabilityMajor ? capability / 10 : capability % 10);
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* active) {
  return give(active, 1);
}
}
// NOLINTEND(readability-identifier-naming)
