find_package(GTest CONFIG REQUIRED)

add_subdirectory(fuzz)

# A test program from the given folders of unit/. Each is one ctest test, since loading LibTorch
# takes longer than most of its cases.
function(ingot_test_program name library)
  ingot_sources(sources unit support ${ARGN})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE unit)
  target_link_libraries(${name} PRIVATE ${library} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Test bodies gain nothing from optimisation, and compile twice as fast without.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

ingot_test_program(host_tests ingot_host base config hub text text/jinja data data/formats report
  sweep)

# The CUDA kernels on a CPU. A fortified longjmp would refuse to change stacks.
add_library(emulated_kernels STATIC cuda/emulator.cpp cuda/emulated_kernels.cpp)
target_include_directories(emulated_kernels PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(emulated_kernels PRIVATE $<$<PLATFORM_ID:Darwin>:_XOPEN_SOURCE=600>)
target_compile_options(emulated_kernels PRIVATE -O1 -U_FORTIFY_SOURCE -fno-strict-aliasing
  -fsanitize=alignment,bounds,signed-integer-overflow -fsanitize-undefined-trap-on-error
  -Wno-unknown-pragmas -Wno-deprecated-declarations)

# Apart from the rest, since a bundle carries it to GPU machines.
ingot_test_program(op_tests ingot_core ops)
target_link_libraries(op_tests PRIVATE emulated_kernels)
target_precompile_headers(op_tests PRIVATE <ATen/ATen.h> <gtest/gtest.h> <gmock/gmock.h>
  <fmt/format.h> <nlohmann/json.hpp> <filesystem>)

ingot_test_program(core_tests ingot_core parallel params model optim infer tasks train)
target_precompile_headers(core_tests REUSE_FROM op_tests)
# Its folders hold few tests, and all use the same templates, so they make one group.
get_target_property(sources core_tests SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP all)

# The tests build these against an installed ingot. This target only shows them to clang-tidy.
add_library(extensions OBJECT EXCLUDE_FROM_ALL
  extension/probe.cpp ${PROJECT_SOURCE_DIR}/examples/extension/main.cpp)
target_link_libraries(extensions PRIVATE ingot_cli)

# Stand-ins for a GPU, which the tests in cli/ and cuda/ load into the program.
add_library(mock_driver SHARED cuda/mock_driver.cpp)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY mock)
if(INGOT_CUDA)
  add_library(mock_runtime SHARED cuda/mock_runtime.cu cuda/mock_nccl.cu)
  set_target_properties(mock_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY mock
    CUDA_RUNTIME_LIBRARY None)
endif()

ingot_compile_in_groups()
