# Defines ingot_cuda: ingot's own CUDA code, which works on pointers and sizes.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # A100 to RTX 40, and H100. The driver compiles the second for later GPUs.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
if(NOT DEFINED CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
set(CMAKE_CUDA_STANDARD 20)
# The runtime that LibTorch has loaded.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)

file(GLOB sources CONFIGURE_DEPENDS src/ops/cuda/*.cu)
add_library(ingot_cuda STATIC ${sources})
target_include_directories(ingot_cuda PUBLIC src)
target_include_directories(ingot_cuda SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_options(ingot_cuda PRIVATE --Werror=all-warnings -Xcompiler=-Wall,-Wextra)

list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[a-z]?).*" "sm_\\1" OUTPUT_VARIABLE names)
list(JOIN names " " names)
target_compile_definitions(ingot_cuda INTERFACE INGOT_CUDA_ARCHITECTURES="${names}")
