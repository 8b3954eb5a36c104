cmake_minimum_required(VERSION 3.25)
project(ingot VERSION 0.1.0 LANGUAGES CXX)

option(INGOT_TESTS "Build the unit tests" ON)
option(INGOT_UNITY "Compile neighbouring files together, which shortens a first build" ON)
option(INGOT_QUICK "Optimise only the kernels, for a build that is only to be tested" OFF)
option(INGOT_CUDA "Run on NVIDIA GPUs; needs nvcc and a CUDA build of LibTorch" OFF)
option(INGOT_ONEDNN "Run CPU matrix products on oneDNN rather than LibTorch's BLAS" ON)
option(INGOT_FUZZ "Build tests/fuzz with libFuzzer and the sanitizers; needs Clang" OFF)
option(INGOT_CURL "Download from URLs and the Hugging Face hub" ON)
option(INGOT_MPI "Train on several ranks, with Open MPI" ON)
option(INGOT_PARQUET "Read Parquet and Arrow files" ON)
option(INGOT_SENTENCEPIECE "Read tokenizer.model files" ON)
set(INGOT_TORCH "" CACHE PATH "The folder `torch` of PyTorch's wheel, to use the LibTorch in it")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/sources.cmake)
include(cmake/assets.cmake)

# The layers that do without LibTorch, and so compile quickly.
ingot_sources(sources src base config hub text text/jinja data data/formats parallel/host
  adapt/words report sweep)
if(INGOT_FUZZ)
  # The sanitizers make a build slow, so it has only the parsers.
  list(FILTER sources INCLUDE REGEX "/src/(base/|text/|data/(formats/|paths|token_layout))")
endif()
ingot_assets(config_assets config recipes *.yaml sizes/*.yaml)
ingot_assets(data_assets data "" README.md docs/*.md src/*.h src/*.cpp)
ingot_assets(report_assets report src/report/assets *.*)
add_library(ingot_host STATIC ${sources} ${config_assets} ${data_assets} ${report_assets})
target_include_directories(ingot_host PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_link_libraries(ingot_host
  PUBLIC fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> OpenMP::OpenMP_CXX
  PRIVATE yaml-cpp::yaml-cpp simdjson::simdjson ingot::pcre2 ingot::utf8proc ingot::xxhash
    ingot::crypto ingot::zlib ingot::zstd ${CMAKE_DL_LIBS})
foreach(library curl parquet sentencepiece)
  string(TOUPPER INGOT_${library} option)
  if(${option})
    target_link_libraries(ingot_host PRIVATE ingot::${library})
    target_compile_definitions(ingot_host PUBLIC ${option})
  endif()
endforeach()

if(INGOT_MPI)
  # The library is loaded at run time; src/parallel/host/mpi.h says why.
  target_include_directories(ingot_host SYSTEM PRIVATE ${INGOT_MPI_INCLUDE})
  set_source_files_properties(src/parallel/host/mpi.cpp src/parallel/host/spawn.cpp PROPERTIES
    COMPILE_DEFINITIONS "INGOT_MPI_LIBRARY=\"${INGOT_MPI_LIBRARY}\";INGOT_MPIRUN=\"${INGOT_MPIRUN}\"")
endif()

# CPU kernels work on pointers and sizes, and are compiled once per instruction set.
ingot_sources(sources src ops/cpu)
add_library(ingot_kernels STATIC ${sources})
target_link_libraries(ingot_kernels PUBLIC ingot_host PRIVATE hwy::hwy)
target_compile_options(ingot_kernels PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
target_compile_definitions(ingot_kernels PRIVATE "HWY_DISABLED_TARGETS=${INGOT_UNUSED_TARGETS}")
if(INGOT_ONEDNN)
  target_link_libraries(ingot_kernels PRIVATE DNNL::dnnl)
  target_compile_definitions(ingot_kernels PRIVATE INGOT_ONEDNN)
endif()

ingot_sources(sources src parallel extend params ops model optim infer tasks adapt train)
include(cmake/version.cmake)
ingot_assets(model_assets model src/model/assets *.*)
add_library(ingot_core STATIC ${sources} ${model_assets} ${INGOT_VERSION_SOURCE})
target_link_libraries(ingot_core PUBLIC ingot_kernels ingot::torch)
if(INGOT_CUDA)
  include(cmake/cuda.cmake)
  target_link_libraries(ingot_core PUBLIC ingot_cuda)
endif()
foreach(library onednn curl mpi parquet sentencepiece)
  string(TOUPPER INGOT_${library} option)
  string(APPEND optional_libraries " ${library}=$<BOOL:${${option}}>")
endforeach()
set_source_files_properties(src/ops/diagnosis.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_OPTIONAL_LIBRARIES="${optional_libraries}")
# These layers only direct the kernels, so a quick build is worth more than their own speed.
set(quick_build $<$<CONFIG:Release>:-O1>)
if(INGOT_QUICK)
  set(quick_build -O0)
  target_compile_options(ingot_host PRIVATE -O0)
endif()
target_compile_options(ingot_core PRIVATE ${quick_build})
target_precompile_headers(ingot_core PRIVATE <ATen/core/Tensor.h> <ATen/TensorOperators.h>
  <fmt/format.h> <nlohmann/json.hpp> <filesystem>)

ingot_sources(sources src cli)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(ingot_cli STATIC ${sources})
target_link_libraries(ingot_cli
  PRIVATE ingot_core $<BUILD_INTERFACE:CLI11::CLI11> INTERFACE ingot::torch)
target_include_directories(ingot_cli
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<INSTALL_INTERFACE:include>)
target_compile_features(ingot_cli INTERFACE cxx_std_20)

add_executable(ingot src/cli/main.cpp)
target_link_libraries(ingot PRIVATE ingot_cli ingot_core)
foreach(target ingot_cli ingot)
  target_compile_options(${target} PRIVATE ${quick_build})
  target_precompile_headers(${target} REUSE_FROM ingot_core)
endforeach()
include(cmake/install.cmake)
ingot_compile_in_groups()

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(bench_tokenize bench/tokenize.cpp)
  target_link_libraries(bench_tokenize PRIVATE ingot_host)
endif()
