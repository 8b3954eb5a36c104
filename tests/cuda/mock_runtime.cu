// Preloaded, this makes LibTorch believe in a GPU that computes nothing. All of LibTorch's checks
// of devices, types and shapes still run. Device memory faults when the host touches it, and reads
// back as zeros. Each kernel, product, copy to the host, hand-over between streams and wait adds a
// line to the file MOCK_CUDA_LOG, whose name a rank ends with its number. Each process has a GPU of
// its own, unless MOCK_CUDA_SHARED is set.
#ifndef __CUDA_ARCH__  // nvcc defines some of these itself for device code
#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unordered_map>

#include "mock_log.cuh"

namespace {

constexpr size_t kMemory = 80'000'000'000;
int handle;                           // stands for every context
std::atomic<size_t> last_number = 0;  // of streams and events

std::unordered_map<const void*, const char*>& kernel_names() {
  static auto* const names = new std::unordered_map<const void*, const char*>;
  return *names;
}

cudaError_t record(const char* kind, const char* detail = "") {
  mock::log("%s %s", kind, detail);
  return cudaSuccess;
}

template <class T, class Value>
cudaError_t give(T* place, Value value) {
  *place = (T)value;
  return cudaSuccess;
}

}  // namespace

// The real declarations would clash with these, which ignore their arguments.
#define SUCCEEDS(name)                     \
  extern "C" int mock_##name() asm(#name); \
  int mock_##name() { return 0; }
#define RECORDS(name, kind)                \
  extern "C" int mock_##name() asm(#name); \
  int mock_##name() { return record(kind, #name); }

SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaFree)
SUCCEEDS(cudaFreeHost)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventElapsedTime)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasGetMathMode)
RECORDS(cudaDeviceSynchronize, "wait")
RECORDS(cublasSgemm_v2, "product")
RECORDS(cublasDgemm_v2, "product")
RECORDS(cublasSgemmStridedBatched, "product")
RECORDS(cublasSgemv_v2, "product")
RECORDS(cublasStrsm_v2, "solve")
RECORDS(cublasGemmEx, "product")
RECORDS(cublasGemmStridedBatchedEx, "product")

extern "C" {

void mock_register(void*, const void* function, const char* name) asm("__cudaRegisterFunction");
void mock_register(void*, const void* function, const char* name) {
  kernel_names()[function] = name;
}
int mock_get_kernel(const void** kernel, const void* function) asm("__cudaGetKernel");
int mock_get_kernel(const void** kernel, const void* function) { return give(kernel, function); }
int mock_launch(const void* kernel) asm("__cudaLaunchKernel");
int mock_launch(const void* kernel) { return record("kernel", kernel_names()[kernel]); }

int cublasCreate_v2(void** context) { return give(context, &handle); }
int cublasSetMathMode(void*, int mode) {
  constexpr int kTf32 = 3;
  return mode == kTf32 ? record("tf32") : 0;
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return give(event, ++last_number);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return give(stream, ++last_number);
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return mock::log("mark %zu %zu", stream, event), cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return mock::log("hold %zu %zu", stream, event), cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return mock::log("wait %zu", stream), cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) { return give(value, 132); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* all) { return give(free, *all = kMemory); }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return give(least, 0), give(greatest, -5);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return give(status, cudaStreamCaptureStatusNone);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return give(blocks, 2);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {.maxThreadsPerBlock = 1024, .ptxVersion = 90, .binaryVersion = 90};
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int) {
  *gpu = {.name = "Mock GPU",
          .totalGlobalMem = kMemory,
          .sharedMemPerBlock = 48 << 10,
          .warpSize = 32,
          .maxThreadsPerBlock = 1024,
          .maxThreadsDim = {1024, 1024, 64},
          .maxGridSize = {0x7fff'ffff, 65535, 65535},
          .major = 9,
          .multiProcessorCount = 132,
          .maxThreadsPerMultiProcessor = 2048};
  const pid_t owner = std::getenv("MOCK_CUDA_SHARED") == nullptr ? ::getpid() : 0;
  std::memcpy(&gpu->uuid, &owner, sizeof owner);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  if (bytes > kMemory) return cudaErrorMemoryAllocation;
  return give(address, ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) {
  return give(address, std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096));
}

cudaError_t cudaMemcpyAsync(void* to, const void*, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyDeviceToHost) return cudaSuccess;
  std::memset(to, 0, bytes);
  return mock::log("download %zu %zu", stream, bytes), cudaSuccess;
}
}
#endif
