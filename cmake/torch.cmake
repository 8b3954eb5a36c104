# Defines ingot::torch, from the environment or from PyTorch's wheel. LibTorch's own CMake package
# would ask for the development files of Protobuf, MKL and all of CUDA as well.

set(torch_libraries torch_cpu c10)
if(INGOT_CUDA)
  list(APPEND torch_libraries c10_cuda)
endif()
if(INGOT_TORCH)
  if(NOT EXISTS ${INGOT_TORCH}/include/ATen)
    message(FATAL_ERROR "INGOT_TORCH is ${INGOT_TORCH}, which has no include/ATen; "
      "name the folder `torch` in site-packages")
  endif()
  # The wheel also has its own fmt and oneDNN headers, which must not hide those that are linked.
  set(INGOT_torch_INCLUDE ${PROJECT_BINARY_DIR}/torch-include)
  file(MAKE_DIRECTORY ${INGOT_torch_INCLUDE})
  foreach(folder ATen c10 caffe2 torch)
    file(CREATE_LINK ${INGOT_TORCH}/include/${folder} ${INGOT_torch_INCLUDE}/${folder} SYMBOLIC)
  endforeach()
  foreach(library ${torch_libraries} torch_cuda)
    set(INGOT_${library}_LIBRARY ${INGOT_TORCH}/lib/lib${library}.so)
  endforeach()
endif()
ingot_import(torch ATen/core/Tensor.h ${torch_libraries})
target_compile_definitions(ingot::torch INTERFACE AT_PER_OPERATOR_HEADERS)

if(INGOT_CUDA)
  find_library(INGOT_torch_cuda_LIBRARY torch_cuda REQUIRED)
  # Nothing calls this library by name: it registers its ops as it is loaded.
  target_link_libraries(ingot::torch INTERFACE
    -Wl,--push-state,--no-as-needed ${INGOT_torch_cuda_LIBRARY} -Wl,--pop-state)
  # Its own needs include the driver, which a build machine may lack.
  target_link_options(ingot::torch INTERFACE LINKER:--allow-shlib-undefined)
endif()
