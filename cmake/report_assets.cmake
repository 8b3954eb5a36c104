# Builds the files of src/report/assets into the program, as report::asset.
# Included, it sets INGOT_REPORT_ASSETS to a generated source; run as a script, it writes it.

if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include \"report/assets.h\"\n\n#include <stdexcept>\n\n")
  string(APPEND source "std::string_view ingot::report::asset(std::string_view name) {\n")
  foreach(name ${FILES})
    file(READ "${ROOT}/${name}" text)
    string(APPEND source "  if (name == \"${name}\") return R\"asset(${text})asset\";\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${source}  throw std::logic_error(\"no such asset\");\n}\n")
  return()
endif()

set(asset_folder ${PROJECT_SOURCE_DIR}/src/report/assets)
file(GLOB asset_names CONFIGURE_DEPENDS RELATIVE ${asset_folder} src/report/assets/*.*)
list(TRANSFORM asset_names PREPEND src/report/assets/ OUTPUT_VARIABLE asset_files)
set(INGOT_REPORT_ASSETS ${PROJECT_BINARY_DIR}/generated/report_assets.cpp)
add_custom_command(
  OUTPUT ${INGOT_REPORT_ASSETS}
  COMMAND ${CMAKE_COMMAND} "-DROOT=${asset_folder}" "-DFILES=${asset_names}"
    "-DOUTPUT=${INGOT_REPORT_ASSETS}" -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${asset_files} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
