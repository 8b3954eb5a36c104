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
target_include_directories(ingot_cuda PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
# A program that links the installed library has no CUDA compiler to add the runtime.
target_link_libraries(ingot_cuda INTERFACE $<INSTALL_INTERFACE:ingot::cudart>)
target_compile_options(ingot_cuda PRIVATE --Werror=all-warnings -Xcompiler=-Wall,-Wextra)
if(CMAKE_CUDA_ARCHITECTURES STREQUAL "80-real;90")
  # For these, a kernel that spills registers or has any other stack does not build.
  target_compile_options(ingot_cuda PRIVATE
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()

# ProcessGroupNCCL's header includes those of NCCL, cuBLAS, cuSPARSE and cuSOLVER. The environment
# has them beside LibTorch's and the toolkit's, and the wheel in packages of their own.
target_compile_definitions(ingot_cuda INTERFACE USE_C10D_NCCL)
set(headers ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${INGOT_torch_INCLUDE}/torch/csrc/api/include)
if(INGOT_TORCH)
  get_filename_component(packages ${INGOT_TORCH} DIRECTORY)
  file(GLOB in_wheels ${packages}/nvidia/nccl/include ${packages}/nvidia/cu[0-9]*/include)
  list(APPEND headers ${in_wheels})
endif()
target_include_directories(ingot_cuda SYSTEM INTERFACE "$<BUILD_INTERFACE:${headers}>")

list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[a-z]?).*" "sm_\\1" OUTPUT_VARIABLE names)
list(JOIN names " " names)
target_compile_definitions(ingot_cuda INTERFACE INGOT_CUDA_ARCHITECTURES="${names}")
