find_package(GTest CONFIG REQUIRED)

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

ingot_test_program(host_tests ingot_host base config hub text text/jinja data data/formats)

ingot_test_program(core_tests ingot_core params ops model optim infer train)
target_precompile_headers(core_tests PRIVATE <ATen/ATen.h> <gtest/gtest.h> <gmock/gmock.h>
  <fmt/format.h> <nlohmann/json.hpp> <filesystem>)
